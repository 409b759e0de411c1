"""The library's sentences as Python's exceptions and warnings, with flags spelt as keywords."""

import errno
import functools
import os
import re
import sys
import warnings
from collections.abc import Callable

from ._flags import COMMANDS, Flag, flags_of


class DataWarning(UserWarning):
    """Something in the data was merged, dropped or assumed, or a result had to do without it."""

    __module__ = "halograph"


@functools.cache
def _all_flags() -> dict[str, Flag]:
    return {flag.name: flag for command in COMMANDS for flag in flags_of(command).values()}


# How a message shows a user's own text, such as a cell or an id.
_QUOTED = r"(?<!\w)'[^']*'(?!\w)"


def _outside_quotes(pattern: str, change: Callable[[re.Match[str]], str], sentence: str) -> str:
    return re.sub(f"{_QUOTED}|{pattern}", lambda m: m[0] if m[0].startswith("'") else change(m), sentence)


def _as_row(found: re.Match[str]) -> str:
    return f"{'in ' if found[1] else ''}row {int(found[2]) - 2}"


def _literal(word: str) -> str:
    if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|'.*'", word) and word.count(".") < 2:
        return word
    return repr(word)


def _as_keyword(found: re.Match[str]) -> str:
    flag, word = _all_flags().get(found[1]), found[2]
    if flag is None:
        return found[0]
    if word and flag.type and (word in (*flag.choices, "none", "steps", "unix") or not word.isalpha()):
        return f"{flag.keyword}={_literal(word)}"
    return f"{flag.keyword} {word}" if word else flag.keyword


def _as_read_as(found: re.Match[str]) -> str:
    file, option, word = found[1].replace("-", "_"), found[2].replace("-", "_"), found[3]
    value = "True" if word is None else word if word == "..." else _literal(word)
    return f"read_as={{'{file}': {{'{option}': {value}}}}}"


def _without_ticks(found: re.Match[str]) -> str:
    flag = _all_flags().get("--" + found[1].replace("_", "-"))
    return flag.keyword if flag else found[0]


def respelt(sentence: str, of_frame: bool = False) -> str:
    """`--header yes` becomes `header='yes'`, and a frame's line its row, counted from 0."""
    # Only a text file has remarks, skipped lines, or a first row that is in doubt.
    of_frame = of_frame and not re.match("Left out the remark|Skipped|Took the numbers", sentence)
    if of_frame or re.search(r"<\w+>", sentence):
        sentence = re.sub(r"leave the line out with --skip-lines -?\d+", "remove the row", sentence)
        sentence = re.sub(r"\. For this file alone, write --read-as [\w-]+ '--skip-lines \.\.\.'", "", sentence)
        sentence = re.sub(r"(<\w+>), line 1:", r"\1:", sentence).replace("remove the line", "remove the row")
        sentence = _outside_quotes(r"\b(on )?line (\d+)", _as_row, sentence)
    sentence = _outside_quotes(r"<(\w+)( file)?>", lambda m: _input_name(m[1]) or m[0], sentence)
    sentence = re.sub(r"--read-as ([\w-]+) '?--([\w-]+)(?: ([^']*)')?", _as_read_as, sentence)
    sentence = sentence.replace("covariates '--time-zone UTC'", "{'covariates': {'time_zone': 'UTC'}}")
    value = r"'[^']*'|-?[\w%+](?:[\w%/:+-]|[.,](?=[\w-]))*"
    sentence = _outside_quotes(rf"(?<![\w'-])(--[a-z][a-z-]*[a-z])(?: ({value}))?", _as_keyword, sentence)
    return _outside_quotes(r"`(\w+)`", _without_ticks, sentence.replace("`halograph prepare`", "prepare"))


def _input_name(word: str) -> str:
    return word if word == "data" or "--" + word.replace("_", "-") in _all_flags() else ""


def exception_for(message: str, kind: type[Exception] | None) -> Exception:
    """The module calls this for each failure of the library."""
    message = respelt(message)
    own_words = re.sub(_QUOTED, "", message)
    for code in (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.ENOSPC, errno.EROFS, errno.EIO):
        if os.strerror(code) in own_words:
            failure = type(OSError(code, ""))(message)
            failure.errno = code
            return failure
    if kind is None:
        kind = next((known for pattern, known in _KINDS if re.search(pattern, own_words)), ValueError)
    return kind(message)


_KINDS: tuple[tuple[str, type[Exception]], ...] = (
    (r"out of (device )?memory|To make it fit|GiB of memory, but", MemoryError),
    (r"^cannot (read|write|download|fetch)", OSError),
    (r"\b(CUDA|NCCL|MPI|cuBLAS\w*|cuSPARSE)\b|^rank \d+", RuntimeError),
)


def warn(sentence: str) -> None:
    """Points to the user's own call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(sentence, DataWarning, stacklevel=level)
