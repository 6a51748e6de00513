"""The functions' keywords, each with its type, its help and its default.

`make keywords` writes this file from the commands' option tables. Do not edit it.
"""

# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from os import PathLike
from typing import Annotated, Any, Literal, TypedDict

from numpy.typing import NDArray

from ._waiting import Progress

File = str | PathLike[str]
FileOrData = Any
Frames = tuple[int | None, int | None] | slice | range | str
Ints = int | Sequence[int] | NDArray[Any] | str
Reals = Sequence[float] | NDArray[Any] | str


class Shared0(TypedDict, total=False):
    progress: Annotated[Progress, "whether to show a bar, or a function of the jobs done and the jobs in all", "None"]
    quiet: Annotated[bool, "show only warnings and errors", "False"]


class Shared1(TypedDict, total=False):
    dataset: Annotated[str, "NAME: of an HDF5 file that has several", "None"]
    upsample: Annotated[int | None, "N: 1, 2 or 4: read EER on a grid that much finer", "None"]
    group: Annotated[int | None, "N: sum each N frames of a file into one", "None"]
    plane: Annotated[int | None, "N: of a file that has several depths at each time", "None"]
    channel: Annotated[int | None, "N: of a file that has several, counted from 0", "None"]


class Shared2(TypedDict, total=False):
    frames: Annotated[Frames, "FIRST:END: the frames to use, counted from 0, without END", "'0:'"]


class Shared3(TypedDict, total=False):
    config: Annotated[File | None, "FILE.yaml: read settings; keywords beat them", "None"]
    force: Annotated[bool, "replace an output that exists", "False"]
    resume: Annotated[bool, "go on from the output's last whole record", "False"]
    threads: Annotated[int, "N: for the CPU's work; 0 is one a core", "0"]


class Shared4(TypedDict, total=False):
    device: Annotated[str, "DEVICE: auto, cpu, cuda or opencl, with :INDEX or :NAME; or ask", "'auto'"]


class Shared5(TypedDict, total=False):
    length_unit: Annotated[str, "NAME: the unit of --scale, for labels", "None"]


class Shared6(TypedDict, total=False):
    shard: Annotated[str, "I/N|auto: take share I of N, from 0; auto asks Slurm or MPI", "None"]


class Shared7(TypedDict, total=False):
    scale: Annotated[float | Literal["auto"] | None, "LENGTH|auto: the size of a pixel; auto takes the file's", "None"]


class Shared8(TypedDict, total=False):
    time_unit: Annotated[str, "NAME: the unit of --dt, for labels", "None"]
    dt: Annotated[float | Literal["auto"] | None, "TIME|auto: from one frame to the next; auto takes the file's", "None"]


class Shared9(TypedDict, total=False):
    gap: Annotated[int, "N: frames from the first of a pair to the second", "1"]
    pairs: Annotated[Literal["auto", "alternate", "consecutive"], "0-1, 2-3 or 0-1, 1-2; auto alternates if names are A/B-style", "'auto'"]


class Shared10(TypedDict, total=False):
    camera_buffers: Annotated[int, "N: frames that may wait; 0 is 128, or 512 MB of them", "0"]
    camera_timeout: Annotated[float | None, "SECONDS: without a frame, after which the run fails", "5"]
    camera_features: Annotated[str, "'A=1 B=On': GenICam features, set after the others", "None"]
    camera_format: Annotated[str, "NAME: Mono8 to Mono16, Mono12Packed or Mono12p", "None"]
    camera_region: Annotated[Reals | None, "X,Y,WIDTH,HEIGHT: of the sensor, px", "None"]
    camera_rate: Annotated[float | None, "HZ: frames a second", "None"]
    camera_gain: Annotated[float | None, "GAIN: in its own unit, usually dB", "None"]
    camera_exposure: Annotated[float | None, "US: in microseconds", "None"]
    keep: Annotated[Literal["every", "newest"], "which of a camera's frames, when work falls behind", "'every'"]
    show: Annotated[bool, "open a live window, in which q ends the run", "False"]


class Shared11(TypedDict, total=False):
    z_unit: Annotated[str, "NAME: of the heights", "None"]
    z_file: Annotated[FileOrData, "FILE: or a column z, with a row for each plane", "None"]
    z_step: Annotated[float | None, "DZ: from one plane to the next", "None"]
    z_start: Annotated[float | None, "Z: the height of the first plane", "None"]


class Shared12(TypedDict, total=False):
    queue_depth: Annotated[int, "N: pairs in flight, and more if they are small", "4"]
    smoothness: Annotated[float | None, "LAMBDA: of the dense field; none chooses it from each pair", "None"]
    step: Annotated[int, "PX: between the dense field's vectors", "4"]
    dense: Annotated[bool, "refine the windows' field, pixel by pixel", "False"]
    derivatives: Annotated[bool, "add vorticity, divergence and strain", "False"]
    uncertainty: Annotated[bool, "add each vector's standard uncertainty", "False"]
    strict_median: Annotated[Reals | None, "RATIO,PX: the plain normalised median test's threshold and noise", "None"]
    median_limit: Annotated[float | None, "SHARE: of the median's length, that a vector may lie from it", "None"]
    v_limits: Annotated[Reals | None, "MIN,MAX: likewise", "None"]
    u_limits: Annotated[Reals | None, "MIN,MAX: likewise, in px", "None"]
    least_peak_ratio: Annotated[float | None, "RATIO: of a vector that is trusted", "None"]
    outlier_distance: Annotated[float, "PX: how far from its neighbours' median a doubted vector may lie", "3"]
    median_threshold: Annotated[float, "RATIO: normalised residual above which the median test doubts a vector", "2"]
    first_blur: Annotated[float | None, "PX: a sigma, for the first pass alone", "None"]
    cap: Annotated[float | None, "SIGMA: cut pixels this far above the mean", "None"]
    high_pass: Annotated[float | None, "PX: take off a blur of this sigma", "None"]
    ensemble: Annotated[bool, "one field, from the correlations of all pairs", "False"]
    direct: Annotated[bool, "the first pass's correlation does not wrap around", "False"]
    weighting: Annotated[Literal["none", "gaussian", "lfc"], "of the pixels of a window", "'none'"]
    search_y: Annotated[Ints | None, "PX,...: if that differs along y", "None"]
    search: Annotated[Ints | None, "PX,...: the farthest that a pass looks", "None"]
    roi: Annotated[Reals | None, "X,Y,WIDTH,HEIGHT: the part to measure, px", "None"]
    margins_y: Annotated[Ints | None, "PX,...: and above and below", "None"]
    margins_x: Annotated[Ints | None, "PX,...: without windows, left and right", "None"]
    rows: Annotated[Ints | None, "N,...: and down", "None"]
    columns: Annotated[Ints | None, "N,...: or how many are spread across", "None"]
    overlap: Annotated[float, "SHARE: how much of a window the next one covers", "0.5"]
    pass_heights: Annotated[Ints | None, "PX,...: if they are not square", "None"]
    passes: Annotated[Ints, "PX,...: the window of each pass; those over 128 px are slow", "(64, 32, 32)"]
    plain_statistics: Annotated[bool, "keep the vectors that are outliers in time", "False"]
    statistics: Annotated[File | bool | None, "FILE: the mean flow and the Reynolds stresses, in any format of -o", "None"]
    background: Annotated[FileOrData, "min|mean|off|IMAGE: to take from each frame; else still things are found", "None"]
    mask_keeps: Annotated[bool, "keep what the image or the shapes mark, instead", "False"]
    mask: Annotated[FileOrData, "IMAGE|SHAPES|auto: leave out what is not 0, or 'polygon X,Y X,Y X,Y; circle X,Y,R'", "None"]
    report: Annotated[File | None, "FILE.png: draw the trusted share, the displacements and peak locking", "None"]
    plot_of: Annotated[str, "PAIR|mean: what --plot draws; else the first pair", "None"]
    plot_column: Annotated[str, "NAME: the column that --plot shows in colour; else the speed", "None"]
    output: Annotated[File | bool | None, "OUT: a .csv, .nc or .mat file, - for CSV, or with y up .txt, .vec, .dat or .vtk", "None"]


class Shared13(TypedDict, total=False):
    output: Annotated[File | None, "OUT: a .yaml file", "None"]


class Shared14(TypedDict, total=False):
    frames_per_plane: Annotated[int, "N: frames in a row that share a height", "1"]


class Shared15(TypedDict, total=False):
    queue_depth: Annotated[int, "N: batches in flight on each device", "4"]
    batch_size: Annotated[int, "N: regions a launch; 0 is 8 MiB of them", "0"]
    gauss2d_sigma: Annotated[float, "PX: of the Gaussian", "4"]
    gauss2d_iterations: Annotated[int, "N: of gauss2d", "6"]
    xc1_iterations: Annotated[int, "N: of xcor1d", "4"]
    xc1_profile_width: Annotated[int, "PX: of the band that each averages", "32"]
    xc1_profile_length: Annotated[int, "PX: of the profiles of xcor1d", "128"]
    zlut_roi_coverage: Annotated[float, "RATIO: likewise", "1"]
    zlut_angular_coverage: Annotated[float, "N: likewise", "0.7"]
    zlut_radial_coverage: Annotated[float, "N: likewise", "2"]
    zlut_minradius: Annotated[float, "PX: as for qi, in the radial profile", "1"]
    qi_roi_coverage: Annotated[float, "RATIO: its radius, over half the region's shorter side", "1"]
    qi_angular_coverage: Annotated[float, "N: spokes a pixel of the outermost ring", "0.7"]
    qi_radial_coverage: Annotated[float, "N: rings a pixel", "1.5"]
    qi_minradius: Annotated[float, "PX: of the innermost ring", "1"]
    qi_angstep_factor: Annotated[float, "RATIO: spokes of an iteration over those of the one before", "2"]
    qi_iterations: Annotated[int, "N: of quadrant interpolation", "4"]
    com_bgcorrection: Annotated[float, "SD: standard deviations that a pixel's mass is cut by", "1"]
    downsample: Annotated[int, "N: average pixels in squares of 2 to this power; radii and widths are then in these", "0"]
    offset_factor: Annotated[float, "A: multiplies the offset image; -1 subtracts a dark frame", "1"]
    gain_factor: Annotated[float, "B: multiplies the gain image", "1"]
    method: Annotated[Literal["qi", "com", "xcor1d", "gauss2d"], "how x and y are found", "'qi'"]
    follow_lag: Annotated[int, "N: to where they were this many frames before", "2"]
    follow: Annotated[bool, "regions move with their beads, unless --no-follow", "True"]
    reference: Annotated[Any, "BEAD,...: stuck beads, whose drift is taken off all", "None"]
    roi: Annotated[Ints | None, "PX[,PX]: width and height of a region; none is the table's, or 64", "None"]
    min_distance: Annotated[float, "ROIS: auto: from a bead to any other", "0.75"]
    similarity: Annotated[float, "SHARE: auto: least contrast, or match with the sample, over the best's", "0.4"]
    offset: Annotated[FileOrData, "IMAGE: is added to each frame, before the gain", "None"]
    gain: Annotated[FileOrData, "IMAGE: multiplies each frame", "None"]
    sample: Annotated[FileOrData, "IMAGE: auto: one bead, to find others like it", "None"]
    beads: Annotated[FileOrData, "FILE|auto: columns x,y in pixels; without it, a frame is one region", "None"]


class Shared16(TypedDict, total=False):
    output: Annotated[File | None, "OUT: a .csv or .nc file, or - for CSV on standard output", "None"]


class Shared17(TypedDict, total=False):
    output: Annotated[File | None, "OUT: a .tif, .mrc or .mrcs file", "None"]


class Shared18(TypedDict, total=False):
    queue_depth: Annotated[int, "N: frames in flight", "4"]
    white_level: Annotated[float | None, "VALUE: of a saturated pixel, if not its type's greatest", "None"]
    least_score: Annotated[float, "SCORE: of a peak that is trusted", "8"]
    roi: Annotated[Reals | None, "X,Y,WIDTH,HEIGHT: the part to look at, px", "None"]
    range: Annotated[Reals | None, "MIN,MAX: px; none is from 5 to a quarter of the frame", "None"]
    copies: Annotated[Literal["beside", "above"], "how one copy lies to the other", "'beside'"]
    method: Annotated[Literal["cepstrum", "magnitude"], "the second transform is of the spectrum's log, or of itself", "'cepstrum'"]


class Shared19(TypedDict, total=False):
    force: Annotated[bool, "replace OUT if it exists", "False"]


class PivOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared5, Shared6, Shared7, Shared8, Shared9, Shared10, Shared12, total=False):
    origin: Annotated[Reals | None, "X,Y: the pixel at which x and y are 0", "None"]
    scale_from: Annotated[Reals | None, "X1,Y1,X2,Y2,LENGTH: two pixels and the length between them, for --scale", "None"]
    camera: Annotated[FileOrData, "CAMERA.yaml: measure on the plane of the plate that subpix plate saw", "None"]
    plot: Annotated[File | None, "FILE.png: draw a field over its image", "None"]


class PlateOptions(Shared0, Shared1, Shared2, Shared3, Shared5, Shared13, total=False):
    origin: Annotated[Any, "X,Y: the pixel of the origin's dot; or X,Y,X,Y,... for each image", "None"]
    z: Annotated[Any, "Z,...: each image's plane, rising away from a camera in front", "None"]
    turn: Annotated[Literal[0, 90, 180, 270], "degrees clockwise that its image shows the plate turned", "0"]
    behind: Annotated[bool, "this camera looks at the plate from behind", "False"]
    second_level: Annotated[float | None, "MM: its depth behind the first; several planes can fit it", "None"]
    spacing: Annotated[float | None, "MM: between the dots of one level", "None"]
    plot: Annotated[File | None, "FILE.png: draw the dots and their residuals", "None"]


class StereoOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared6, Shared8, Shared9, Shared12, total=False):
    residual_limit: Annotated[float, "PX: by which the cameras may disagree on a vector", "0.5"]
    second_background: Annotated[FileOrData, "IMAGE: likewise", "None"]
    second_mask: Annotated[FileOrData, "IMAGE|SHAPES: on the second camera's frames, as --mask is on the first's", "None"]
    channels: Annotated[Reals | None, "A,B: of the two cameras; 0,1 in one INPUT", "None"]
    sheet: Annotated[Any, "auto|plate|A,B,C: find it, take z = 0, or take z = A + B x + C y", "'auto'"]
    cameras: Annotated[Any, "A.yaml,B.yaml: from subpix plate, in the order of the recordings", "None"]
    plot: Annotated[File | None, "FILE.png: draw a field", "None"]


class ZlutOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared11, Shared14, Shared15, total=False):
    plot: Annotated[File | None, "FILE.png: draw the first beads' tables", "None"]
    output: Annotated[File | None, "OUT: a .nc file", "None"]


class TrackOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared5, Shared6, Shared7, Shared8, Shared10, Shared11, Shared15, total=False):
    z_factor: Annotated[float, "RATIO: multiplies z, for the refractive index", "1"]
    zlut: Annotated[FileOrData, "TABLE: for z: a .nc file from subpix zlut, or a .radialzlut", "None"]
    plot: Annotated[File | None, "FILE.png: draw the beads, their traces and Allan deviation", "None"]
    output: Annotated[File | None, "OUT: a .csv or .nc file, QTrk's .txt or .bin, or - for CSV", "None"]


class ForceOptions(Shared0, Shared2, Shared3, Shared5, Shared7, Shared8, Shared16, total=False):
    fit: Annotated[Literal["none", "wlc"], "fit a worm-like chain to each bead's plateaus", "'none'"]
    axis: Annotated[Literal["x", "y", "auto"], "the one along the magnetic field", "'auto'"]
    viscosity: Annotated[float | None, "MPA_S: in mPa s; none is water's", "None"]
    exposure: Annotated[float | None, "S: of a frame, in seconds", "None"]
    temperature: Annotated[float, "K: in kelvins", "298.15"]
    bead_radius: Annotated[float | None, "R: in the traces' unit", "None"]
    z_down: Annotated[bool, "z falls as a bead rises from the surface", "False"]
    z_unit: Annotated[str, "NAME: the unit of z, if the traces do not name it", "None"]
    plateaus: Annotated[FileOrData, "FILE|auto: the frames of each magnet position, as first,end", "None"]
    z_surface: Annotated[FileOrData, "Z|FILE|lowest: or the z of a bead on the surface, in z's unit", "None"]
    tether_length: Annotated[FileOrData, "L|FILE: the tether's extension, in the traces' unit", "None"]
    plot: Annotated[File | None, "FILE.png: draw the fitted spectra, and the forces", "None"]


class ShiftOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared5, Shared6, Shared7, Shared17, total=False):
    queue_depth: Annotated[int, "N: batches in flight", "2"]
    fill: Annotated[float, "VALUE: for padding", "0"]
    border: Annotated[Literal["wrap", "pad"], "what comes in: the opposite side, or --fill", "'wrap'"]
    undo: Annotated[bool, "move the other way, as to take out a drift", "False"]
    shifts: Annotated[FileOrData, "FILE: a table with the columns frame, dx and dy, or the last two", "None"]
    by: Annotated[Reals | None, "DX,DY: one shift for all frames", "None"]


class AlignOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared5, Shared6, Shared7, total=False):
    gain_flip: Annotated[Literal["none", "x", "y"], "the axis to reverse, after the turn", "'none'"]
    gain_turn: Annotated[Literal[0, 90, 180, 270], "degrees clockwise, with y down", "0"]
    voltage: Annotated[Literal[300, 200, 120, 100], "kV, for --dose", "300"]
    pixel_size: Annotated[float | None, "ANGSTROM: before binning, if not that of an MRC input", "None"]
    dose: Annotated[float | None, "E/A2: of each frame, to weigh the sum by", "None"]
    bin: Annotated[float, "FACTOR: shrink the images by cropping their spectra: 2, or 1.5", "1"]
    hot_pixels: Annotated[float, "SIGMA: repair what stands out so far; 0 is off", "6"]
    fixed_pattern: Annotated[bool, "discount what stands still, unless --no-fixed-pattern", "True"]
    max_shift: Annotated[float | None, "PX: how far a frame may lie from the median frame", "None"]
    b_factor: Annotated[float, "PX2: frequency f, in cycles a pixel, counts exp(-B f^2) in the search", "100"]
    patches: Annotated[Ints | None, "NX,NY: fit local motion to so many across and down", "None"]
    amplitude_contrast: Annotated[float | None, "SHARE: for RELION's list, if not 0.1", "None"]
    cs: Annotated[float | None, "MM: spherical aberration for RELION's list, if not 2.7", "None"]
    defects: Annotated[FileOrData, "FILE: pixels to repair: lines of x y w h, or a map, as for RELION", "None"]
    gain: Annotated[FileOrData, "IMAGE: to multiply each frame by, after that", "None"]
    dark: Annotated[FileOrData, "IMAGE: to take from each frame", "None"]
    odd_even: Annotated[bool, "also sum the odd and the even frames, as SUM_ODD and SUM_EVN", "False"]
    chunk: Annotated[int, "N: frames in memory at once; 0 is up to 100, as they fit", "0"]
    drift_format: Annotated[Literal["csv", "nc", "star"], "with --each; star writes all that RELION needs", "'csv'"]
    image_format: Annotated[Literal["auto", "tif", "mrc"], "with --each; auto is MRC for MRC, EER or star, and else TIFF", "'auto'"]
    each: Annotated[bool, "every input file is a movie, and the outputs are folders", "False"]
    local: Annotated[File | None, "FILE: with --patches: drift and local motion on a grid", "None"]
    aligned: Annotated[File | None, "STACK: the frames without their motion", "None"]
    drift: Annotated[File | None, "FILE: each frame's: a .csv, .nc or .star file, or -", "None"]
    plot: Annotated[File | None, "FILE.png: draw the path, and the sum before and after", "None"]
    output: Annotated[File | None, "OUT: a .tif or .mrc file", "None"]


class FocusOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared5, Shared6, Shared7, Shared10, Shared16, Shared18, total=False):
    calibration: Annotated[FileOrData, "FILE: from subpix calibrate, to give the defocus", "None"]
    plot: Annotated[File | None, "FILE.png: draw the first frame's peak, and the distances", "None"]


class CalibrateOptions(Shared0, Shared1, Shared2, Shared3, Shared4, Shared11, Shared13, Shared14, Shared18, total=False):
    plot: Annotated[File | None, "FILE.png: draw the line and its residuals", "None"]


class ConvertOptions(Shared0, Shared1, Shared2, Shared17, Shared19, total=False):
    pass


class MergeOptions(Shared0, Shared19, total=False):
    output: Annotated[File | None, "OUT: of the shards' format; else NAME", "None"]


class InfoOptions(Shared1, Shared9, total=False):
    pass


class OpenOptions(Shared1, total=False):
    pass
