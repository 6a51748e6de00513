"""The commands' options, as their own tables describe them."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._library import EXCEPTIONS, ArgumentError, DeviceError, ffi, file_library, lib, text
from ._options import as_text, entries

KINDS = "switch", "int", "real", "int_list", "choice", "text", "range", "reals"  # spx_option_type


@dataclass(frozen=True)
class Option:
    name: str
    kind: str
    placeholder: str
    help: str
    choices: tuple[str, ...]
    traits: int
    value: str  # as the command line spells it

    @property
    def is_optional(self) -> bool:
        return bool(self.traits & lib.SPX_OPTION_OPTIONAL)

    @property
    def is_saved(self) -> bool:
        return not self.traits & lib.SPX_OPTION_UNSAVED

    @property
    def names_input(self) -> bool:
        return bool(self.traits & lib.SPX_OPTION_INPUT)


CONFIG = Option(
    "config",
    "text",
    "FILE.yaml",
    "read settings; keywords beat them",
    (),
    lib.SPX_OPTION_UNSAVED,
    "",
)


@dataclass(frozen=True)
class Reading:
    """What a command makes of its words."""

    options: dict[str, Option]
    as_file: str  # the text of a settings file


def call_with(function: Any, caller: Any, words: Sequence[str], *more: Any) -> None:
    """Give the words to a function of caller.h, and raise its failure."""
    if any("\0" in word for word in words):
        raise ArgumentError("a name or a value has a NUL character in it")
    letters = [ffi.new("char[]", os.fsencode(word)) for word in words]
    function(caller, *more, len(letters), ffi.new("char *[]", [*letters, ffi.NULL]))
    if caller.status:
        raise EXCEPTIONS.get(caller.status, DeviceError)(text(caller.message))


def options_in(tables: Any) -> Iterator[Option]:
    letters = ffi.new("char[]", lib.SPX_OPTION_TEXT_SIZE)
    while tables.options:
        for own in entries(tables.options):
            choices = list[str]()
            while own.choices and own.choices[len(choices)]:
                choices.append(text(own.choices[len(choices)]))
            lib.spx_option_format(own, tables.values, letters)
            described = text(own.name), KINDS[own.type], text(own.placeholder), text(own.help)
            yield Option(*described, tuple(choices), own.traits, os.fsdecode(ffi.string(letters)))
        tables += 1


def read_words(command: str, words: Sequence[str] = ()) -> Reading:
    """Without words, the values are the defaults."""
    if not re.fullmatch(r"[a-z]+( [a-z]+)?", command):
        raise ArgumentError(f"{command!r} is not a command; see subpix --help")
    library, found = file_library(), list[Reading]()

    def see(_: Any, tables: Any, takes_config: int) -> None:
        options = [*options_in(tables), *[CONFIG] * takes_config]
        with tempfile.TemporaryFile() as file:
            library.spx_settings_print(tables, file)
            file.seek(0)
            found.append(Reading({own.name: own for own in options}, file.read().decode()))

    viewer = ffi.callback("subpix_settings_viewer", see)
    caller = ffi.new("subpix_caller *")
    call_with(library.subpix_read_settings, caller, [*command.split(), *words], viewer)
    if not found:
        raise ArgumentError(f"{command!r} has no options")
    return found[0]


def range_text(name: str, value: Any) -> str:
    if isinstance(value, (slice, range)) and value.step in (None, 1):
        value = value.start, value.stop
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise ArgumentError(f"{name} cannot be {value!r}; give (first, end), where end may be None")
    return ":".join("" if number is None else as_text(number) for number in value)


def words_for(known: Mapping[str, Option], keywords: Mapping[str, Any]) -> Iterator[str]:
    """None turns off what can be turned off, and otherwise leaves the default. A keyword that is
    not known is left for the command to refuse."""
    for name, value in keywords.items():
        option = known.get(name)
        if option and value is None and not option.is_optional:
            continue
        if option and option.kind == "range" and not isinstance(value, str):
            value = range_text(name, value)
        yield f"--{name}={os.fsdecode(value) if isinstance(value, os.PathLike) else as_text(value)}"
