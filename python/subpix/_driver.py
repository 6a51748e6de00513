"""Running a command in this process, through the same C driver as the `subpix` program."""

import concurrent.futures
import numbers
import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._images import Level
from ._library import ArgumentError, Error, InputError, ffi, file_library, text
from ._options import entries
from ._recording import Recording, is_path, is_paths
from ._settings import call_with, read_words, words_for
from ._staging import write_frames, write_option
from ._waiting import reporting, start

LOOK_SECONDS = 0.05  # between looks at the progress
STOP_SECONDS = 1.0  # that a run gets to close its files, before it is left to end unseen

ON_DEVICE = "device", "threads", "progress"
IN_UNITS = "scale", "dt", "length_unit", "time_unit"


class Turn:
    """The commands share state, so their runs take turns."""

    lock = threading.Lock()


os.register_at_fork(after_in_child=lambda: setattr(Turn, "lock", threading.Lock()))


def names_files(value: object) -> bool:
    return is_path(value) or is_paths(value) or isinstance(value, Recording)


def suits_plan(
    command: type,
    inputs: Iterable[Any],
    options: Mapping[str, Any],
    tables: Iterable[Any],
    plain: Collection[str],
    arrays: Collection[str] = (),
) -> bool:
    """Whether a plan can do it all in memory, which needs no file and no file library.

    The plan takes the options in `tables` and those named in `plain`, and it takes those in
    `arrays` unless they name files. `command` lists the keywords of the whole command.
    """
    own = {text(option.name) for table in tables for option in entries(table)} | {*plain, *arrays}
    unused = set(IN_UNITS) - set(command.__annotations__)  # for the command to refuse
    return not (
        any(map(names_files, inputs))
        or any(options.get(name) is not None for name in unused)
        or any(name in command.__annotations__ and name not in own for name in options)
        or any(names_files(options.get(name)) for name in arrays)
        or any(isinstance(options.get(name), str) for name in ("scale", "dt"))
    )


def frames_among(inputs: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
    """Without any other input, the keyword `frames` is the frames themselves, and not a range."""
    if not inputs and options.get("frames") is None:
        raise ArgumentError("there is no input; give frames, or name files")
    return inputs or (options.pop("frames"),)


def take(options: dict[str, Any], name: str, positional: Any) -> Any:
    """Move an option out of `options`, unless a positional argument gives it."""
    named = options.pop(name, None)
    if named is not None and positional is not None:
        raise ArgumentError(f"{name} is given twice; keep one")
    return named if positional is None else positional


class Run:
    """One run of a command. What it gets or gives in memory passes through a temporary folder."""

    def __init__(
        self, command: str, options: Mapping[str, Any], level: Level | None = None
    ) -> None:
        self.command, self.options, self.level = command, dict(options), level
        self.known = read_words(command).options
        if "print_config" in options:
            raise ArgumentError("print_config is the function subpix.settings(); call that")
        self.keeps_output = self.options.get("output") is not None

    def __enter__(self) -> "Run":
        self._temporary = tempfile.TemporaryDirectory(prefix="subpix-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    def give(self, name: str, value: Any) -> None:
        """Set an option from a function's positional argument, if there is one."""
        self.options[name] = take(self.options, name, value)

    def output(self, name: str, ending: str) -> Path:
        """The file that an option names, or else a temporary one."""
        value = self.options.get(name)
        if value is None or value is True:
            if name == "output" and self.options.get("resume"):
                raise ArgumentError("resume goes on from a file; name that as output")
            value = self.options[name] = self.folder / f"{name}{ending}"
        if not is_path(value):
            raise ArgumentError(f"{name} cannot be {value!r}; give the name of a file")
        return Path(value)

    def operands(self, inputs: Sequence[Any]) -> list[str]:
        paths: list[Any] = []
        for index, own in enumerate(inputs):
            if isinstance(own, Recording):
                self._take_reading(own, inputs)
                paths += own.paths
            elif names_files(own):
                paths += own if is_paths(own) else [own]
            else:
                paths.append(write_frames(own, self.folder / f"frames{index}.tif", self.level))
        return [os.fsdecode(path) for path in paths]

    def _take_reading(self, recording: Recording, inputs: Sequence[Any]) -> None:
        """A run reads all its inputs in one way."""
        for name, value in recording.reading.items():
            is_shared = all(getattr(own, "reading", {}).get(name) == value for own in inputs)
            if not is_shared or self.options.setdefault(name, value) != value:
                raise ArgumentError(
                    f"a recording was opened with {name}={value!r}, and the rest of this call "
                    "differs; read its frames with [:], and pass those"
                )

    def words(self) -> list[str]:
        options = dict(self.options)
        for name, value in options.items():
            if name in self.known and self.known[name].names_input and not is_path(value):
                options[name] = write_option(name, value, self.folder, self.level)
        return list(words_for(self.known, options))

    def __call__(self, inputs: Sequence[Any]) -> None:
        progress = self.options.pop("progress", False if self.options.get("quiet") else None)
        operands = self.operands(inputs)
        words = [*self.command.split(), *self.words(), "--", *operands]
        caller = ffi.new("subpix_caller *")
        caller.is_output_temporary = not self.keeps_output

        def work() -> None:
            with Turn.lock:
                if not caller.stop:
                    call_with(file_library().subpix_call, caller, words)

        running = start(work)
        try:
            with reporting(progress, self.command) as report:
                is_done = False
                while not is_done:
                    is_done = bool(concurrent.futures.wait([running], LOOK_SECONDS).done)
                    total = caller.total if caller.total > 0 else None
                    report(caller.done, total, text(caller.job_name) or "job")
        except BaseException:
            caller.stop = True
            concurrent.futures.wait([running], STOP_SECONDS)
            raise
        try:
            running.result()
        except Error as error:
            raise type(error)(str(error).replace(f"{self.folder}/", "")) from None

    def resolved(self, name: str) -> str:
        """An option's value as text, from a keyword, the settings file or the default."""
        chosen = {own: self.options[own] for own in (name, "config") if own in self.options}
        return read_words(self.command, list(words_for(self.known, chosen))).options[name].value

    def result_file(self, ending: str = ".nc") -> Path | None:
        """After the run: its output, if that is in the form which we read back."""
        output = Path(self.options["output"])
        if self.options.get("shard"):
            written = None if self.keeps_output else list(self.folder.glob(f"output.*{ending}"))
            if written == []:
                raise InputError("nothing in this part of the recording can be measured")
            return written[0] if written else None
        return output if output.suffix.lower() == ending else None


def settings(command: str, **options: Any) -> str:
    """The text of a settings file with these keywords, as `--print-config` prints it.

    Both the command's `--config` and the functions' `config` take such a file.
    """
    known = read_words(command).options
    for name, value in options.items():
        is_plain = value is None or is_path(value) or isinstance(value, numbers.Real)
        if name in known and known[name].names_input and not is_plain:
            raise ArgumentError(
                f"a settings file cannot hold the array {name}; save it, and name it"
            )
    return read_words(command, list(words_for(known, options))).as_file
