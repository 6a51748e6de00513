"""Print subpix/_keywords.py, from the option tables of the built commands. See `make keywords`."""

import itertools
import json
import os
from collections.abc import Iterator

os.environ.pop("SUBPIX_DEVICE", None)  # it would stand in for the default

from subpix._library import file_library, lib, text  # noqa: E402
from subpix._options import entries  # noqa: E402
from subpix._settings import Option, read_words  # noqa: E402

COMMANDS = (
    "piv plate stereo zlut track force shift align focus calibrate convert merge info".split()
)
LEFT_OUT = {"print_config", "json"}  # a function gives these as its result

HEAD = '''"""The functions' keywords, each with its type, its help and its default.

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
Reals = Sequence[float] | NDArray[Any] | str'''

TYPES = {
    "switch": "bool",
    "int": "int",
    "real": "float",
    "int_list": "Ints",
    "reals": "Reals",
    "range": "Frames",
}
PROGRESS = (
    'progress: Annotated[Progress, "whether to show a bar, or a function of the jobs done and the '
    'jobs in all", "None"]'
)


def type_of(option: Option) -> str:
    if option.choices:
        return (
            f"Literal{json.dumps([int(own) if own.isdigit() else own for own in option.choices])}"
        )
    if option.names_input:
        return "FileOrData"
    if option.name == "statistics" or (option.name == "output" and ".vtk" in option.help):
        return "File | bool | None"
    if option.kind == "text":
        is_file = option.traits & lib.SPX_OPTION_OUTPUT or option.name in ("output", "config")
        is_list = "," in option.placeholder
        return "File | None" if is_file else "Any" if is_list else "str"
    automatic = ' | Literal["auto"]' * bool(option.traits & lib.SPX_OPTION_AUTO)
    return TYPES[option.kind] + automatic + " | None" * option.is_optional


def default_of(option: Option) -> str:
    if option.kind == "switch":
        return option.value.capitalize()
    if not option.value or (option.value == "none" and option.is_optional):
        return "None"
    if option.kind in ("choice", "text", "range") and not option.value.isdigit():
        return repr(option.value)
    return f"({option.value.replace(',', ', ')})" if "," in option.value else option.value


def line_of(option: Option) -> str:
    meaning = f"{option.placeholder}: {option.help}" if option.placeholder else option.help
    quoted = json.dumps(meaning), json.dumps(default_of(option))
    return f"{option.name}: Annotated[{type_of(option)}, {', '.join(quoted)}]"


def lines_by_function() -> dict[str, list[str]]:
    found = {
        name: [
            line_of(own) for own in read_words(name).options.values() if own.name not in LEFT_OUT
        ]
        + [PROGRESS] * (name != "info")
        for name in COMMANDS
    }
    reading = [text(own.name) for own in entries(file_library().spx_reading_options())]
    return found | {"open": [line for line in found["info"] if line.partition(":")[0] in reading]}


def class_of(name: str, bases: list[str], lines: list[str]) -> str:
    """The lines are reversed, since `documented` starts from the last, which is a class's own."""
    head = f"class {name}({', '.join(bases) or 'TypedDict'}, total=False):"
    return "\n    ".join([head, *(reversed(lines) if lines else ["pass"])])


def classes() -> Iterator[str]:
    """Keywords that the same functions share are written once, in a base class."""
    functions, groups = lines_by_function(), dict[tuple[str, ...], list[str]]()
    for line in dict.fromkeys(itertools.chain(*functions.values())):
        groups.setdefault(tuple(n for n, own in functions.items() if line in own), []).append(line)
    shared = sorted((users for users in groups if len(users) > 1), key=len, reverse=True)
    for number, users in enumerate(shared):
        yield class_of(f"Shared{number}", [], groups[users])
    for name in functions:
        bases = [f"Shared{number}" for number, users in enumerate(shared) if name in users]
        yield class_of(f"{name.title()}Options", bases, groups.get((name,), []))


if __name__ == "__main__":
    print(HEAD, *classes(), sep="\n\n\n")
