"""The commands that only write files."""

from typing import TYPE_CHECKING, Any

from ._driver import Run
from ._help import documented
from ._keywords import ConvertOptions, MergeOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


@documented(ConvertOptions)
def convert(*inputs: Any, **options: "Unpack[ConvertOptions]") -> None:
    """Write the frames as they are read to `output`, as one float32 stack."""
    with Run("convert", options) as run:
        run(inputs)


@documented(MergeOptions)
def merge(*inputs: Any, **options: "Unpack[MergeOptions]") -> None:
    """Join the files of shards. Give the name that they were named after, or them and `output`."""
    with Run("merge", options) as run:
        run(inputs)


def synth(kind: str, **options: Any) -> None:
    """Write sample input with its true answer into the folder `output`.

    `subpix synth --help` lists the kinds, and `subpix synth KIND --help` the options of each.
    """
    with Run(f"synth {kind}", options) as run:
        run(())
