"""From a frame to the columns that the library reads in place of its CSV."""

import dataclasses
import datetime
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

Column = tuple[np.ndarray, list[str] | str | None]


@dataclasses.dataclass
class Table:
    """A frame's index and columns side by side."""

    names: list[Hashable]
    values: list[Any]
    header: bool = True
    #: Whether it came from an array, so that its rows have no ids.
    by_position: bool = False
    #: Options that the frame's structure settles.
    implied: dict[str, Any] = dataclasses.field(default_factory=dict)

    def mend_ids(self, *names: object) -> None:
        """In the columns that those options name."""
        parts = (own if isinstance(own, list | tuple) else name_text(own).split(",") for own in names if own)
        wanted = {name_text(part).lower() for own in parts for part in own}
        for place, name in enumerate(self.names if wanted else []):
            if name_text(name).strip().lower() in wanted:
                self.values[place] = as_ids(self.values[place])

    def find(self, name: str) -> Any:
        """The column that the library knows by that name, or None."""
        texts = [name_text(own).strip().lower() for own in self.names]
        return self.values[texts.index(name.lower())] if name and name.lower() in texts else None


def text_of(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def name_text(name: object) -> str:
    """Of a column's name or an id. As in Python, 101.0 is 101."""
    if isinstance(name, float | np.floating) and name.is_integer():
        return str(int(name))
    return "" if name is None else text_of(name.start_time if isinstance(name, pd.Period) else name)


def as_ids(values: Any) -> Any:
    """Integers in place of floats that are all whole, as a gap or a column of weights beside them makes of ids."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        coded = pd.Categorical(values)
        return coded.rename_categories(as_ids(coded.categories)) if coded.categories.dtype.kind == "f" else values
    if values.dtype.kind != "f":
        return values
    numbers = _numbers(values, np.float64, np.nan)
    missing = np.isnan(numbers)
    numbers = np.where(missing, 0, numbers)
    whole = ((np.abs(numbers) <= 2**53) & (numbers == np.floor(numbers))).all()
    return pd.Index(pd.arrays.IntegerArray(numbers.astype(np.int64), missing)) if whole else values


def as_pandas(value: Any) -> pd.DataFrame | None:
    """None unless it is some library's frame."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series):
        return value.to_frame("value" if value.name is None else value.name)
    if type(value).__module__.startswith("polars") and not isinstance(value, type):
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        if hasattr(frame, "lazy"):
            return pd.DataFrame({own.name: _from_polars(own) for own in frame.lazy().collect()}, copy=False)
    if isinstance(value, dict) or (isinstance(value, np.ndarray) and value.dtype.names):
        return pd.DataFrame(value)
    if type(value).__module__.startswith("pyarrow") and hasattr(value, "to_pandas"):
        return as_pandas(value.to_pandas(types_mapper=_nullable_integer))
    return None


def _nullable_integer(kind: Any) -> Any:
    """Arrow would make floats of integers with nulls, and so round long ids."""
    return pd.ArrowDtype(kind) if re.fullmatch(r"u?int\d+", str(kind)) else None


def _from_polars(column: Any) -> Any:
    """Polars' own conversion needs pyarrow."""
    import polars as pl

    if column.dtype.is_integer() and column.null_count() > 0:
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        texts = column.cast(pl.String)
        distinct = texts.drop_nulls().unique(maintain_order=True)
        codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        return pd.Categorical.from_codes(codes.to_numpy(), distinct.to_list())
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy()).tz_localize("UTC").tz_convert(zone)
    return column.to_numpy()


def as_times(values: Any) -> pd.DatetimeIndex | pd.PeriodIndex | None:
    """None unless the column's type says that it holds times."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype) and (times := as_times(dtype.categories)) is not None:
        return times.take(pd.Categorical(values).codes, allow_fill=True, fill_value=pd.NaT)
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(values)
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind == "M":
        return pd.DatetimeIndex(values.array.__arrow_array__().to_pandas(date_as_object=False))
    return pd.DatetimeIndex(values) if dtype.kind == "M" else None


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """As the library knows it. Empty for no zone, and None for one that has no name."""
    if zone is None:
        return ""
    if (offset := zone.utcoffset(None)) is not None:
        minutes = round(offset.total_seconds() / 60)
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
    # zoneinfo, pytz and dateutil each keep it elsewhere.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or getattr(zone, "_filename", None)
    return name.rpartition("zoneinfo/")[2] if name and not name.endswith("localtime") else None


def column_of(values: Any) -> Column:
    """Numbers and times are not copied if they have the library's types."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "iu":
        # pandas fills and compares Arrow's integers in their own type, which may be too narrow.
        numbers = values.fillna(0).to_numpy(dtype.numpy_dtype)
        values = pd.Series(pd.arrays.IntegerArray(numbers, np.asarray(values.isna())))
    if (times := as_times(values)) is not None:
        times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
        if (zone := zone_name(times.tz)) is not None:
            return (times if times.unit == "us" else times.as_unit("us")).asi8, zone
    elif dtype.kind == "f":
        kind = np.float32 if getattr(dtype, "itemsize", 8) <= 4 else np.float64
        return _numbers(values, kind, np.nan), None
    elif dtype.kind == "i" or (dtype.kind == "u" and not (values >= 2**63).any()):
        return _numbers(values, np.int64, np.iinfo(np.int64).min), None
    if isinstance(dtype, pd.CategoricalDtype):
        codes, distinct = pd.Categorical(values).codes, dtype.categories
    else:
        try:
            codes, distinct = pd.factorize(values)
        except (TypeError, NotImplementedError):
            codes, distinct = pd.factorize(pd.Series(values).map(str, na_action="ignore"))
    return codes.astype(np.int32), [text_of(value) for value in distinct.tolist()]


def _numbers(values: Any, kind: type[np.generic], missing: float) -> np.ndarray:
    plain = isinstance(values.dtype, np.dtype)
    return np.require(np.asarray(values) if plain else values.to_numpy(dtype=kind, na_value=missing), kind, "A")


def counts_from_zero(index: pd.Index) -> bool:
    return index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))


def without_index_name(value: Any) -> Any:
    """Under a name of its own, the library could take an index of numbers for a column of values."""
    numbers = isinstance(value, pd.DataFrame | pd.Series) and value.index.dtype.kind in "iuf"
    return value.rename_axis(None) if numbers and not value.index.equals(pd.RangeIndex(len(value))) else value


def table_of(frame: pd.DataFrame, with_index: bool = True) -> Table:
    """As `to_csv` writes it, but without an index that only counts the rows."""
    index = frame.index
    unnamed = index.name is None and index.dtype.kind in "iu"
    levels = range(0 if counts_from_zero(index) or (unnamed and not with_index) else index.nlevels)
    # A Series for each of very many columns costs more than copying them.
    kinds = set(frame.dtypes) if frame.shape[1] > 1000 else set()
    alike = len(kinds) == 1 and all(isinstance(own, np.dtype) and own.kind in "if" for own in kinds)
    columns = list(frame.to_numpy().T) if alike else [values for _, values in frame.items()]
    return Table(
        [index.names[level] for level in levels] + list(frame.columns),
        [_level(index, level) for level in levels] + columns,
    )


def _level(index: pd.Index, level: int) -> Any:
    if isinstance(index, pd.MultiIndex) and index.levels[level].dtype.kind == "O":
        return pd.Categorical.from_codes(index.codes[level], index.levels[level])
    return as_ids(index.get_level_values(level))


def signals_of(frame: pd.DataFrame, time_column: object, node_column: object) -> Table:
    """A time in the index or a node in a level of the columns needs no option."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame, node_column = _stacked(frame, node_column)
    index = frame.index
    if index.dtype.kind == "m":
        raise ValueError("the index holds durations: make times of them, as in frame.index + pd.Timestamp(0)")
    timed = [level for level in range(index.nlevels) if _holds_times(index, level, time_column)]
    names = list(index.names)
    if len(timed) == 1 and isinstance(time_column, str) and "," not in time_column:
        known = [name_text(name).lower() for name in (*names, *frame.columns)]
        if time_column.lower() not in (*known, "none") and not time_column.isdigit():
            names[timed[0]] = time_column
    implied: dict[str, object] = {}
    if len(timed) == 1 and index.nlevels == 2:
        node = 1 - timed[0]
        if names[node] is None:
            names[node] = node_column if isinstance(node_column, str) and node_column not in frame else "node"
        implied["node_column"] = name_text(names[node])
    elif index.nlevels == 1 and index.name is not None and index.dtype.kind in "iu" and node_column is None:
        # Whatever its name, it is not one more node's readings.
        if not any(map(_is_temporal, (frame.columns, *(values for _, values in frame.items())))):
            implied["time_column"] = name_text(index.name)
    if node_column is not None:
        implied["node_column"] = node_column
    table = table_of(frame.rename_axis(index=names) if names != index.names else frame)
    table.implied = implied
    return table


def _is_temporal(values: Any) -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def _holds_times(index: pd.Index, level: int, time_column: object) -> bool:
    if index.names[level] is not None and index.names[level] == time_column:
        return True
    return _is_temporal(index.levels[level] if isinstance(index, pd.MultiIndex) else index)


def _stacked(frame: pd.DataFrame, node_column: object) -> tuple[pd.DataFrame, str]:
    """A long table, from columns that have levels for the node and for the feature."""
    columns = frame.columns
    names = [name_text(name) for name in columns.names]
    wanted = node_column.split(",") if isinstance(node_column, str) else node_column
    given = [name_text(name) for name in wanted] if isinstance(wanted, list | tuple) else []
    named = [level for level, name in enumerate(names) if name]
    like_ids = [level for level in named if re.search(r"node|sensor|station|(\b|_)id\b", names[level], re.I)]
    nodes = [level for level in named if names[level] in given] or (named if len(named) == 1 else like_ids)
    if not nodes:
        raise ValueError(
            f"the columns have the levels {list(columns.names)}: give the name of the one that holds the nodes as "
            "node_column, after naming it with rename_axis(columns=[...]) if it has none"
        )
    if columns.has_duplicates:
        raise ValueError(f"two columns are named {columns[columns.duplicated()][0]}")
    features = [level for level in range(columns.nlevels) if level not in nodes]

    def joined(levels: list[int]) -> pd.Index:
        if len(levels) == 1:
            return columns.get_level_values(levels[0])
        return pd.Index(["/".join(name_text(name[level]) for level in levels) or "value" for name in columns])

    node_codes, ids = pd.factorize(joined(nodes), use_na_sentinel=False)
    feature_codes, feature_names = pd.factorize(joined(features), use_na_sentinel=False)
    try:
        given_values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as fault:
        raise ValueError(f"columns with several levels must hold only numbers: {fault}") from None
    values = np.full((len(feature_names), len(frame), len(ids)), np.nan)
    values[feature_codes, :, node_codes] = given_values.T
    index = frame.index.repeat(len(ids))
    if index.nlevels == 1 and index.name is None:
        index = index.rename("time")
    long = pd.DataFrame(values.reshape(len(feature_names), -1).T, index, feature_names, copy=False)
    name = names[nodes[0]] if len(nodes) == 1 else "node"
    name = given[0] if len(given) == 1 and given[0] not in names else name
    codes = np.tile(np.arange(len(ids), dtype=np.int32), len(frame))
    long.insert(0, name, pd.Categorical.from_codes(codes, ids), allow_duplicates=True)
    return long, name
