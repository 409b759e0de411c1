"""The library's ids are text and its times are numbers. Results get back the user's own."""

import dataclasses
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from . import _core
from ._frames import Table, as_times, name_text


def id_text(value: object) -> str:
    """As the library reads it from a table."""
    return unicodedata.normalize("NFC", name_text(value)).strip(" \t\u00a0")


def _by_text(values: Any) -> dict[str, Any] | None:
    if values is None:
        return None
    try:
        return {id_text(value): value for value in pd.Series(values).dropna().unique().tolist()}
    except TypeError:
        return None


def time_type(table: Table, time_column: object = None) -> Any:
    """The type of the table's times, or None if they are text or step numbers."""
    named = table.find(time_column) if isinstance(time_column, str) else None
    across = pd.Index([name for name in table.names[-2:] if isinstance(name, pd.Timestamp | pd.Period)])
    for values in (*([] if named is None else [named]), *table.values, across):
        if (times := as_times(values[:0])) is not None:
            return times.dtype
    return None


@dataclasses.dataclass(frozen=True)
class Labels:
    nodes: dict[str, Any] | None = None
    sequences: dict[str, Any] | None = None
    time: Any = None

    @staticmethod
    def of(table: Table, read: _core.Dataset, signals: bool = True) -> "Labels":
        """Of a table from which that dataset was read."""
        nodes = None
        if signals and read.node_column:
            nodes = _by_text(table.find(read.node_column))
        elif signals:
            nodes = {id_text(name): name for name in table.names}
        return Labels(nodes, _by_text(table.find(read.sequence_column)), time_type(table, read.time_column))

    def filled_from(self, other: "Labels") -> "Labels":
        time = other.time if self.time is None else self.time
        return Labels(self.nodes or other.nodes, self.sequences or other.sequences, time)

    def node_ids(self, texts: list[str]) -> pd.Index:
        return _restored(texts, self.nodes).rename("node")

    def sequence_names(self, data: _core.Dataset) -> pd.Index:
        return _restored([data.name(index) for index in range(data.sequences)], self.sequences)

    def times(self, counts: np.ndarray, data: _core.Dataset) -> pd.Index:
        if data.clock == "index":
            return pd.Index(counts, name="time")
        times = pd.DatetimeIndex(counts.view("datetime64[us]"), name="time")
        zone = getattr(self.time, "tz", None)
        if data.clock == "utc":
            times = times.tz_localize("UTC").tz_convert(zone or data.zone or "UTC")
        elif isinstance(self.time, pd.PeriodDtype):
            return times.to_period(self.time.freq)
        elif zone is not None:
            # Days and months are counted on the wall clock.
            times = times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
        if self.time is None or isinstance(self.time, pd.PeriodDtype):
            return times
        return times.as_unit(getattr(self.time, "unit", None) or np.datetime_data(self.time)[0])

    def long_frame(
        self, data: _core.Dataset, blocks: list[dict[str, np.ndarray]], ids: list[list[str]]
    ) -> pd.DataFrame:
        """Joins columns in which `node` is a place among the `ids` of the `sequence`."""
        columns: dict[str, Any] = {name: np.concatenate([own[name] for own in blocks]) for name in blocks[0]}
        sequence = columns.pop("sequence")
        first = np.cumsum([0, *map(len, ids)])
        nodes = self.node_ids([text for own in ids for text in own])
        for name in {"node", "source", "target"} & set(columns):
            columns[name] = nodes.take(columns[name] + first[sequence])
        for name in {"time", "origin"} & set(columns):
            columns[name] = self.times(columns[name], data)
        if data.independent:
            columns["sequence"] = self.sequence_names(data).take(sequence)
        frame = pd.DataFrame(columns, copy=False)
        # As in the commands' tables, a feature that is named like another column gets an ending.
        taken = {VALUE + name for name in (*columns, "sequence")}
        return frame.rename(columns=lambda name: name.removeprefix(VALUE) + "_value" * (name in taken))


#: Starts the name of a column of readings in `long_frame`, since a feature may be called `time` too.
VALUE = "value:"


def _restored(texts: list[str], given: dict[str, Any] | None) -> pd.Index:
    if given and any(text in given for text in texts):
        return pd.Index([given.get(text, text) for text in texts], tupleize_cols=False)
    # A file does not say, so they come as `read_csv` would give them, unless that loses something.
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and abs(int(text)) < 2**63 for text in texts)
    return pd.Index([int(text) for text in texts] if whole else texts)


def rows_of(
    sequence: int, times: np.ndarray, nodes: int, names: list[str], values: np.ndarray
) -> dict[str, np.ndarray]:
    """For `long_frame`, from `[times, nodes, names]`."""
    cells = values.reshape(len(times) * nodes, len(names))
    return {
        "sequence": np.full(len(cells), sequence, np.int32),
        "time": times.repeat(nodes),
        "node": np.tile(np.arange(nodes, dtype=np.int32), len(times)),
        **{VALUE + name: cells[:, place] for place, name in enumerate(names)},
    }


def filled_steps(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As in the commands' tables, a step without any value has no rows."""
    values = values.reshape(len(times), values.size // max(len(times), 1))
    kept = ~np.isnan(values).all(axis=1)
    return (times, values) if kept.all() else (times[kept], values[kept])


def all_ids(data: _core.Dataset) -> list[list[str]]:
    return [data.node_ids(index) for index in range(data.sequences)]


def readings_frame(data: _core.Dataset, labels: Labels) -> pd.DataFrame:
    ids = all_ids(data)
    blocks = []
    for index, own in enumerate(ids):
        times, values = filled_steps(data.times(index, data.steps(index)), data.readings(index))
        blocks.append(rows_of(index, times, len(own), data.features, values))
    return labels.long_frame(data, blocks, ids)
