"""Motion smaller than a pixel, on a CPU, CUDA or OpenCL.

Each function is a `subpix` command, and takes files, folders, videos, cameras or arrays. Keywords
are the command's options, with underscores. A function's class is a plan for arrays, which keeps
its memory and kernels from call to call, and streams.
x runs right and y down, from the centre of the first pixel. Trust a result only if its flag is 0.
"""

from ._align import Align, Alignment, align
from ._beads import Traces, Track, find_beads, track, zlut
from ._device import cache, devices
from ._driver import settings
from ._field import Field, Statistics
from ._files import convert, merge, synth
from ._focus import Distances, Focus, calibrate, focus
from ._force import Forces, force
from ._library import ArgumentError, DeviceError, Error, InputError, OutOfMemoryError, OutputError
from ._library import version as __version__
from ._piv import Piv, piv
from ._recording import Recording, info
from ._recording import open as open  # not in __all__, where it would hide the built-in
from ._regions import Locate, locate
from ._result import Flag, Result, join
from ._shift import Shift, shift
from ._stereo import plate, stereo
from ._table import Table

__all__ = [
    "Align",
    "Alignment",
    "ArgumentError",
    "DeviceError",
    "Distances",
    "Error",
    "Field",
    "Flag",
    "Focus",
    "Forces",
    "InputError",
    "Locate",
    "OutOfMemoryError",
    "OutputError",
    "Piv",
    "Recording",
    "Result",
    "Shift",
    "Statistics",
    "Table",
    "Traces",
    "Track",
    "__version__",
    "align",
    "cache",
    "calibrate",
    "convert",
    "devices",
    "find_beads",
    "focus",
    "force",
    "info",
    "join",
    "locate",
    "merge",
    "piv",
    "plate",
    "settings",
    "shift",
    "stereo",
    "synth",
    "track",
    "zlut",
]
