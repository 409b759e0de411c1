"""Runs a command on a thread of its own, while the caller shows progress and hears Ctrl-C."""

import contextlib
import datetime
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pandas as pd

from . import _core, _pgt
from ._flags import OUTPUTS, flag_for, path_of, require_bool
from ._frames import Table, as_pandas, signals_of, without_index_name, zone_name
from ._labels import Labels, time_type
from ._messages import respelt, warn
from ._sources import Pieces, add_file, as_numbers, content_of, file_name, is_path, require_rows

Result = TypeVar("Result")

# Training mostly tells what it chose, and the other commands what is amiss. These are the exceptions.
_AMISS_IN_TRAINING = re.compile(r"flatters it|has no (test part|window|reading)|data is short|^Not read")
_ROUTINE = re.compile(
    r"^(Took the shape|The signals have no (ids|times)|Each node has edges|A distance d|The distances are those"
    r"|The stored partition|\d+ of the \d+ GPUs|The rows of <|\d+ row\(s\) fell in the same step)"
)

_workers: set[threading.Thread] = set()
_forked = False
_forked_at_work = False


def _note_fork() -> None:
    global _forked, _forked_at_work
    _forked = True
    _forked_at_work |= bool(_workers)


os.register_at_fork(after_in_child=_note_fork)


def on_own_thread(
    work: Callable[[], Result], meanwhile: Callable[[], None] = lambda: None, stop: Callable[[], None] = lambda: None
) -> Result:
    """After an exception here, such as KeyboardInterrupt, it waits for `work` to stop. A second one ends that wait.

    A fresh thread also has no pool of OpenMP threads that a fork could have lost.
    """
    if _forked_at_work:
        raise RuntimeError(
            "this process was forked while halograph was working in another thread, whose locks it cannot free: "
            "start it with multiprocessing's 'spawn' or 'forkserver'"
        )
    outcome: dict[str, Any] = {}
    done = threading.Event()

    def run() -> None:
        try:
            outcome["result"] = work()
        except BaseException as failure:
            outcome["failure"] = failure
        _workers.discard(worker)
        done.set()

    worker = threading.Thread(target=run, name="halograph", daemon=False)
    _workers.add(worker)
    try:
        worker.start()
        while not done.wait(0.1):
            meanwhile()
    except BaseException as interruption:
        stop()
        while worker.is_alive() and not done.wait(0.1):
            pass
        if isinstance(interruption, KeyboardInterrupt) and "stopped after" in str(outcome.get("failure")):
            raise KeyboardInterrupt(str(outcome["failure"])) from None
        raise
    if "failure" in outcome:
        raise outcome.pop("failure")
    return outcome["result"]


def on_this_thread(work: Callable[[], Result]) -> Result:
    """For work that is too brief to start a thread for, except where a fork makes that necessary."""
    if _forked:
        return on_own_thread(work)
    _workers.add(threading.current_thread())
    try:
        return work()
    finally:
        _workers.discard(threading.current_thread())


class _Display:
    """Lines on standard error, of which a bar is the last. A log gets no bars."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown and sys.stderr is not None
        self._live = self._shown and ("ipykernel" in sys.modules or sys.stderr.isatty())
        self._width = 0

    def show(self, line: str, bar: bool = False) -> None:
        if not self._shown or (bar and not (self._live and (line or self._width))):
            return
        line = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line)
        start = "\r" if self._width else ""
        sys.stderr.write(start + line.ljust(self._width) + ("\n" if not bar else "" if line else "\r"))
        sys.stderr.flush()
        self._width = len(line) if bar else 0


class Command:
    """One command's options and inputs, as they are gathered."""

    def __init__(self, name: str, options: Mapping[str, Any], progress: bool = True) -> None:
        self.name = name
        for option in options:
            flag_for(name, option)
        self.options = {option: value for option, value in options.items() if value is not None}
        self.subjects: list[str] = []
        self.files: dict[str, Table | Pieces] = {}
        self.held: dict[str, _core.Dataset] = {}
        self.keeps_predictions = False
        self._display = _Display(require_bool("progress", progress))
        self._warnings: list[str] = []
        #: The time zone of the data that a model was trained on.
        self._known_zone = ""

    def add_signals(self, name: str, value: Any, like: _core.Dataset | None = None) -> str:
        """Returns the name of its file. `like` is the data that a model was trained on."""
        self._known_zone = like.time_zone if like else ""
        self._take_zone(getattr(self.options.get("start"), "tzinfo", None))
        if is_path(value):
            return path_of(name, value)
        if _pgt.is_signal(value):
            value = _pgt.series_of(value)
        if like and not like.node_column and getattr(value, "ndim", 0) == 2 and as_pandas(value) is None:
            # An array's columns are the model's nodes in order, as in a `Forecaster`.
            ids = like.node_ids(0)
            if value.shape[1] == len(ids) and ids != [str(node) for node in range(len(ids))]:
                value = pd.DataFrame(as_numbers(name, value), columns=ids)
        if (frame := as_pandas(value)) is None:
            return self._add_file(name, content_of(name, value))
        require_rows(name, frame)
        if like is None:
            table = signals_of(frame, self.options.get("time_column"), self.options.get("node_column"))
            if self.options.get("times_across") is True:
                table.implied.pop("time_column", None)
            self.options = {**table.implied, **self.options}
            if "node_column" in table.implied:
                self.options["node_column"] = table.implied["node_column"]
            table.mend_ids(self.options.get("node_column"), self.options.get("sequence_column"))
        else:
            table = signals_of(frame, like.time_column or None, like.node_column or None)
            table.mend_ids(like.node_column, like.sequence_column)
        return self._add_file(name, table)

    def _add_file(self, name: str, content: Table | Pieces) -> str:
        self.files[name] = content
        if isinstance(content, Table) and name in ("signals", "data", "events", "trips"):
            for option in {"skip_lines", "header"} & set(self.options):
                raise TypeError(f"{option} is for a file, but {name} is a frame")
            self._take_zone(getattr(time_type(content, self.options.get("time_column")), "tz", None))
        return file_name(name, content)

    def _take_zone(self, zone: datetime.tzinfo | None) -> None:
        """A model's days stay those of its own zone."""
        if (name := zone_name(zone)) and not self._known_zone:
            self.options.setdefault("time_zone", name)

    def labels(self, read: _core.Dataset) -> Labels:
        labels = Labels()
        for name in ("signals", "data", "events", "trips"):
            if isinstance(table := self.files.get(name), Table):
                labels = Labels.of(table, read, signals=name in ("signals", "data"))
        if isinstance(ids := self.files.get("node_ids"), Table):
            labels = Labels(Labels.of(Table(list(ids.values[-1]), []), read).nodes, labels.sequences, labels.time)
        if getattr(start := self.options.get("start"), "tzinfo", None):
            labels = labels.filled_from(Labels(time=pd.DatetimeIndex([start]).dtype))
        # Days are those of the zone that they were counted in, whichever one the frame's times had.
        zone, own = self.options.get("time_zone") or self._known_zone, getattr(labels.time, "tz", None)
        if read.clock == "local" and own is not None and isinstance(zone, str) and zone not in ("", zone_name(own)):
            labels = Labels(labels.nodes, labels.sequences, pd.DatetimeTZDtype(labels.time.unit, zone))
        return labels

    def _node_order(self, count: int) -> pd.Index:
        signals, given = self.files.get("signals"), self.files.get("node_ids")
        ids: list[Any] = []
        if isinstance(given, Table):
            ids = list(given.values[-1])
        elif isinstance(signals, list) and "node_ids" not in self.options:
            ids = list(range(count))
        elif isinstance(signals, Table) and "node_column" not in self.options:
            others = (None, self.options.get("time_column"))
            columns = zip(signals.names, signals.values)
            ids = [name for name, values in columns if name not in others and values.dtype.kind in "iuf"]
        if len(ids) != count:
            raise ValueError(f"the {count} rows of node_features have no ids: give a frame with the ids as its index")
        return pd.Index(ids, dtype=object, tupleize_cols=False)

    def _words(self) -> list[bytes]:
        for option, value in list(self.options.items()):
            if flag_for(self.name, option).type == "FILE" and option not in OUTPUTS and not is_path(value):
                if option in ("node_features", "coordinates") and not {"place_columns", "read_as"} & set(self.options):
                    value = without_index_name(value)
                self.options[option] = self._add_file(option, content_of(option, value))
        if isinstance(features := self.files.get("node_features"), Table) and features.by_position:
            features.names.insert(0, "id")
            features.values.insert(0, self._node_order(len(features.values[0])))
        words = [word for option, value in self.options.items() for word in flag_for(self.name, option).words(value)]
        return [os.fsencode(word) for word in [*words, *(["--", *self.subjects] if self.subjects else [])]]

    def run(self) -> Any:
        call = _core.Call(self.name, self._words())
        for name, content in self.files.items():
            add_file(call, name, content)
        for name, dataset in self.held.items():
            call.hold(name, dataset)
        if self.keeps_predictions:
            call.keep_predictions()
        try:
            result = on_own_thread(call.run, lambda: self._pass_on(call), call.stop)
        finally:
            with contextlib.suppress(OSError, ValueError):
                self._pass_on(call)
                self._display.show("", bar=True)
        # Only now, so that a filter which makes them errors stops no work halfway.
        for sentence in dict.fromkeys(self._warnings):
            warn(sentence)
        return result

    def _pass_on(self, call: _core.Call) -> None:
        of_frame = any(isinstance(self.files.get(name), Table) for name in ("signals", "data"))
        for kind, text in call.take_messages():
            training = self.name in ("train", "backtest")
            amiss = _AMISS_IN_TRAINING.search(text) if training else not _ROUTINE.search(text)
            if kind == "tell" and amiss:
                self._warnings.append(respelt(text, of_frame))
            else:
                self._display.show(respelt(text), bar=kind == "status")
