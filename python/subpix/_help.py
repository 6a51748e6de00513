"""Each function's keywords, in its help and its signature."""

import inspect
import textwrap
import typing
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Default(str):
    """A default as the command's help spells it."""

    def __repr__(self) -> str:
        return str(self) or "None"


def documented(keywords: type) -> Callable[[Function], Function]:
    """`keywords` is one of the classes in `_keywords`, whose annotations hold help and defaults."""

    def document(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        lines = []
        for name, annotation in reversed(keywords.__annotations__.items()):
            _, meaning, default = typing.get_args(annotation)
            line = f"{name}: {meaning}" + f" [{default}]" * (default != "None")
            lines.append(textwrap.fill(line, 96, initial_indent="  ", subsequent_indent="      "))
            if name not in signature.parameters:
                kind = inspect.Parameter.KEYWORD_ONLY
                own.append(inspect.Parameter(name, kind, default=Default(default)))
        function.__signature__ = signature.replace(parameters=own)
        summary = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([summary, "", "Keywords, with defaults in brackets:", *lines])
        return function

    return document
