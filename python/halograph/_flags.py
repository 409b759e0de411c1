"""From keyword arguments to the commands' flags, which declare and check all options."""

import datetime
import difflib
import functools
import inspect
import keyword
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from . import _core

COMMANDS = ("prepare", "fetch", "train", "evaluate", "backtest", "forecast", "impute")
#: The files that are written. Any other may be a frame or an array.
OUTPUTS = ("output", "report", "predictions", "cache")

Function = TypeVar("Function", bound=Callable[..., Any])


class Flag(NamedTuple):
    name: str
    type: str
    choices: list[str]
    many: bool
    commas: bool
    help: str

    @property
    def keyword(self) -> str:
        name = self.name.removeprefix("--").replace("-", "_")
        return name + "_" * keyword.iskeyword(name)

    def words(self, value: object) -> list[str]:
        """Raises TypeError for a value of the wrong kind. Its range is for the command to check."""
        if getattr(value, "ndim", None) == 0 and hasattr(value, "tolist") and not _is_time(value):
            value = value.tolist()
        if not self.type:
            return [self.name] if require_bool(self.keyword, value) else []
        if self.type == "FILE FLAGS":
            return self._words_by_file(value)
        listed = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        if listed and self.type != "FILE" and (self.many or (self.type == "TEXT" and not self.choices)):
            assert isinstance(value, Iterable)
            if getattr(value, "ndim", 1) != 1 or not hasattr(value, "__len__") or isinstance(value, set):
                raise TypeError(f"{self.keyword} must be a value or a list, not {type(value).__name__}")
            parts = [self._word(part) for part in value]
            parts = [f'"{part}"' if self.commas and "," in part else part for part in parts]
        else:
            parts = [self._word(value)]
        if parts and (self.commas or not self.many):
            parts = [",".join(parts)]
        return [f"{self.name}={part}" for part in parts]

    def _words_by_file(self, files: object) -> list[str]:
        if not isinstance(files, Mapping) or not all(isinstance(own, Mapping) for own in files.values()):
            raise TypeError(f"{self.keyword} must be a dict such as {{'covariates': {{'time_zone': 'UTC'}}}}")
        words = []
        for file, options in files.items():
            own = [word for name, value in options.items() for word in flag_for("prepare", name).words(value)]
            quoted = ['{}="{}"'.format(*word.split("=", 1)) if "=" in word else word for word in own]
            words += [f"{self.name}={str(file).replace('_', '-')}", " ".join(quoted)]
        return words

    def _word(self, value: object) -> str:
        kinds: dict[str, tuple[str, Any]] = {
            "INT": ("a whole number", numbers.Integral),
            "UINT": ("a whole number", numbers.Integral),
            "FLOAT": ("a number", numbers.Real),
            "FILE": ("a path", str | os.PathLike),
        }
        wanted, kind = kinds.get(self.type, ("text, a number or a time", str | numbers.Real))
        if isinstance(value, bool) and "yes" in self.choices:
            return "yes" if value else "no"
        if self.type not in kinds and _is_time(value):
            return time_text(value)
        if isinstance(value, bool) or not isinstance(value, kind):
            raise TypeError(f"{self.keyword} must be {wanted}, not {type(value).__name__}")
        word = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
        if not word or "\0" in word:
            raise ValueError(f"{self.keyword} cannot be {word!r}")
        if self.type == "UINT" and word.startswith("-"):
            raise ValueError(f"{self.keyword} must not be negative, but is {word}")
        return os.path.expanduser(word) if self.type == "FILE" else word


def _is_time(value: object) -> bool:
    kinds = ("datetime64", "timedelta64", "Period")
    return isinstance(value, datetime.date | datetime.timedelta) or type(value).__name__ in kinds or _is_offset(value)


def _is_offset(value: object) -> bool:
    """Such as an index's `freq`."""
    return any(kind.__name__ == "BaseOffset" for kind in type(value).__mro__)


def time_text(value: Any) -> str:
    """A moment or a duration, as the commands take it."""
    import pandas as pd

    if _is_offset(value):
        for start, count, unit in (("Week", 1, "w"), ("Month", 1, "mo"), ("Quarter", 3, "mo"), ("Year", 1, "y")):
            if type(value).__name__.startswith(start) and type(value).__name__ != "WeekOfMonth":
                return f"{count * value.n}{unit}"
        value = pd.Timedelta(value.nanos)
    if isinstance(value, datetime.timedelta) or type(value).__name__ == "timedelta64":
        length = pd.Timedelta(value)
        for unit, name in (("d", "D"), ("h", "h"), ("min", "min"), ("s", "s"), ("ms", "ms")):
            if length % pd.Timedelta(1, name) == pd.Timedelta(0):
                return f"{length // pd.Timedelta(1, name)}{unit}"
        return str(length)
    return str(pd.Timestamp(value.start_time if isinstance(value, pd.Period) else value).isoformat())


def require_bool(name: str, value: object) -> bool:
    if type(value).__name__ not in ("bool", "bool_"):
        raise TypeError(f"{name} must be True or False, not {value!r:.40}")
    return bool(value)


def path_of(name: str, value: object) -> str:
    return Flag(f"--{name}", "FILE", [], False, False, "")._word(value)


@functools.cache
def flags_of(command: str) -> dict[str, Flag]:
    """By their keywords."""
    flags = (Flag(*fields) for fields in _core.flags_of(command))
    return {flag.keyword: flag for flag in flags if flag.name != "--json"}


def flag_for(command: str, name: str) -> Flag:
    flags = flags_of(command)
    if name in flags:
        return flags[name]
    close = difflib.get_close_matches(name, flags, n=1)
    advice = f"Did you mean '{close[0]}'?" if close else f"Its options are {', '.join(flags)}"
    raise TypeError(f"{command}() got an unexpected keyword argument '{name}'. {advice}")


def with_options(command: str) -> Callable[[Function], Function]:
    """Ends a function's docstring with the command's help."""
    from ._messages import respelt

    def add(function: Function) -> Function:
        lines = [inspect.cleandoc(function.__doc__ or ""), "", "Options:"]
        for name, flag in flags_of(command).items():
            if name not in inspect.signature(function).parameters:
                lines.append(f"    {name}: {help_of(flag, respelt)}")
        function.__doc__ = "\n".join(lines)
        return function

    return add


def help_of(flag: Flag, respell: Callable[[str], str]) -> str:
    choices = f"One of {', '.join(flag.choices)}" if flag.choices else ""
    text = flag.help.replace("; - for standard output", "")
    return ". ".join(part for part in (respell(text), choices) if part)
