"""Writes halograph/_options.py from the commands' flags. Run it after changing one, with the package importable."""

import json
import textwrap
from pathlib import Path

from halograph._flags import COMMANDS, OUTPUTS, Flag, flags_of, help_of
from halograph._messages import respelt

TARGET = Path(__file__).parents[2] / "python/halograph/_options.py"
START = '''"""The commands' options, for editors and type checkers. tests/python/write_options.py writes this file."""

# fmt: off
from collections.abc import Collection
from datetime import date, timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

Word = str | float | date | timedelta
Words = Word | Collection[Word]
File = str | PathLike[str]
#: A path, a frame, an array or the like.
Source = Any
'''


def type_of(flag: Flag) -> str:
    if flag.choices:
        return f"Literal{json.dumps(flag.choices)}" + " | bool" * ("yes" in flag.choices)
    if flag.type == "FILE":
        return "File | bool" if flag.keyword == "predictions" else "File" if flag.keyword in OUTPUTS else "Source"
    if flag.type == "FILE FLAGS":
        return "dict[str, dict[str, Any]]"
    one = {"": "bool", "INT": "int", "UINT": "int", "FLOAT": "float"}.get(flag.type, "Words")
    return f"{one} | Collection[{one}]" if flag.many and one != "Words" else one


def wrapped(text: str, indent: str) -> str:
    return textwrap.fill(text, 120, initial_indent="    ", subsequent_indent=indent, break_on_hyphens=False) + "\n"


def fields_of(flags: list[Flag]) -> str:
    lines = []
    for flag in flags:
        lines.append(wrapped(f"{flag.keyword}: {type_of(flag)} | None", " " * 8))
        if text := help_of(flag._replace(choices=[]), respelt):
            lines.append(wrapped(f'"""{text}."""', " " * 4))
    return "".join(lines)


def source() -> str:
    """Flags that several commands share are written once, in a class that those inherit."""
    users: dict[str, list[str]] = {}
    flags: dict[str, Flag] = {}
    for command in COMMANDS:
        for flag in flags_of(command).values():
            if flag.keyword != "signals":
                users.setdefault(repr(flag), []).append(command.title())
                flags[repr(flag)] = flag
    groups: dict[tuple[str, ...], list[Flag]] = {}
    for key, flag in flags.items():
        groups.setdefault(tuple(users[key]), []).append(flag)
    text = START
    shared = [group for group in groups if len(group) > 1]
    for group in shared:
        text += f"\n\nclass _{''.join(group)}(TypedDict, total=False):\n{fields_of(groups[group])}"
    for command in map(str.title, COMMANDS):
        bases = [f"_{''.join(group)}" for group in shared if command in group] or ["TypedDict"]
        head = wrapped(f"{', '.join(bases)}, total=False", " " * 4)
        text += (
            f"\n\nclass {command}Options(\n{head}):\n{fields_of(groups.get((command,), [])) or '    pass' + chr(10)}"
        )
    return text


if __name__ == "__main__":
    TARGET.write_text(source())
