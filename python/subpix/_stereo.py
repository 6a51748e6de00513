"""Cameras that are fitted to a plate of dots."""

import os
from typing import TYPE_CHECKING, Any

from ._driver import Run
from ._help import documented
from ._keywords import PlateOptions
from ._library import check, ffi, file_library, lib
from ._options import Settings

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
