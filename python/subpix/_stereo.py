"""Cameras that are fitted to a plate of dots, and stereo PIV with two of them."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._driver import Run
from ._field import Field
from ._help import documented
from ._keywords import PlateOptions, StereoOptions
from ._library import ArgumentError, check, ffi, file_library, lib
from ._options import Settings
from ._piv import measure_flow
from ._recording import Recording, is_paths
from ._staging import write_entries

if TYPE_CHECKING:
    from typing_extensions import Unpack


@documented(PlateOptions)
def plate(*images: Any, **options: "Unpack[PlateOptions]") -> dict[str, Any]:
    """Fit a camera to images of a plate of dots, and return the entries of the camera's file."""
    with Run("plate", options) as run:
        output = run.output("output", ".yaml")
        run(images)
        model = Settings(lib.spx_camera_model_options(), ffi.new("spx_camera_model *")[0], {})
        check(file_library().spx_camera_model_load(os.fsencode(output), model.values))
    return model.as_entries()


def take_cameras(run: Run) -> None:
    """The command takes two files, between a comma."""
    cameras = run.options.get("cameras")
    if isinstance(cameras, (list, tuple)):
        run.options["cameras"] = ",".join(
            os.fsdecode(
                write_entries(own, run.folder / f"camera{side}.yaml")
                if isinstance(own, Mapping)
                else own
            )
            for side, own in enumerate(cameras)
        )


def take_channels(run: Run, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Two recordings may have been opened on different channels, as of one file."""
    channels = [own.reading.get("channel") for own in inputs if isinstance(own, Recording)]
    if len(channels) != 2 or any(list(own.reading) != ["channel"] for own in inputs):
        return inputs
    run.give("channels", channels)
    return tuple(own.paths for own in inputs)


@documented(StereoOptions)
def stereo(*inputs: Any, **options: "Unpack[StereoOptions]") -> Field:
    """u, v and w in a light sheet, over pair, y and x.

    Give a recording for each camera, or one whose channels are the cameras. `cameras` is a list of
    two, each a file or what `plate` returns. `statistics` and `output` are as for `piv`.
    """
    if any(len(getattr(own, "paths", own if is_paths(own) else ())) > 1 for own in inputs):
        raise ArgumentError("give each camera as one folder, stack, video or array")
    with Run("stereo", options) as run:
        take_cameras(run)
        field: Field = measure_flow(run, take_channels(run, inputs), False)
        return field
