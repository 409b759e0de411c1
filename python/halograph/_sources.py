"""What may stand in for a file that a command reads."""

import io
import os
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import _core
from ._frames import Table, as_ids, as_pandas, column_of, counts_from_zero, name_text, table_of

#: A path, an open file, a frame of pandas, Polars or Arrow, a dict of columns, an array or a list of rows.
Source: TypeAlias = Any
#: A file's bytes, in pieces.
Pieces: TypeAlias = list[np.ndarray]

_LISTS = ("edges", "events", "trips")
_MATRICES = ("adjacency", "distances")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(name: str, value: Any) -> np.ndarray:
    if hasattr(value, "detach") and not isinstance(value, type):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.float64), np.nan)
    if isinstance(value, type) or not (isinstance(value, list | tuple | range) or hasattr(value, "__array__")):
        raise TypeError(f"{name} must be a frame, an array or a path, not {type(value).__name__}")
    try:
        return np.asarray(value)
    except ValueError as fault:
        raise ValueError(f"{name} is no array: {fault}") from None


def as_numbers(name: str, value: Any) -> np.ndarray:
    array = as_array(name, value)
    if array.dtype.kind in "biuf" and array.dtype.itemsize <= 8:
        return array
    try:
        if array.dtype.kind in "Of":
            return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise TypeError(f"{name} must hold only numbers, but its type is {array.dtype}. Give any others in a frame")


def _bytes(content: bytes | str) -> np.ndarray:
    return np.frombuffer(content.encode() if isinstance(content, str) else content, np.uint8)


def _npy(array: np.ndarray) -> Pieces:
    array = np.require(array, requirements="C")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return [_bytes(header.getvalue()), array.reshape(-1).view(np.uint8)]


def _rows(name: str, value: Any) -> pd.DataFrame:
    """A list of rows keeps each column's type."""
    if isinstance(value, list | tuple) and all(isinstance(row, list | tuple | dict) for row in value):
        if not (name == "edges" and len(value) == 2 and len(value[0]) > 4):
            return pd.DataFrame(list(value))
    array = as_array(name, value)
    if name == "edges" and array.ndim == 2:
        if len(array) == 2 and array.shape[1] <= 3 and not np.array_equal(array, array.T):
            raise ValueError(
                f"edges of shape {array.shape} could have a row or a column for each edge: give a list of pairs"
            )
        if len(array) == array.shape[1] > 4:
            raise ValueError("edges is a square matrix: give it as adjacency")
        array = array.T if len(array) == 2 else array
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two axes, but its shape is {array.shape}")
    return pd.DataFrame(array)


def content_of(name: str, value: Any) -> Table | Pieces:
    """For the option of that name."""
    if hasattr(value, "read") and not isinstance(value, type) and as_pandas(value) is None:
        return [_bytes(value.read())]
    if hasattr(type(value), "tocoo") and name in _MATRICES:
        from scipy.io import mmwrite

        text = io.BytesIO()
        mmwrite(text, value.astype(np.float64), symmetry="general", precision=17)
        return [_bytes(text.getvalue())]
    if name == "node_ids" and getattr(value, "ndim", 1) == 1 and not isinstance(value, dict):
        ids = value if isinstance(value, list | tuple) else as_array(name, value).reshape(-1)
        column = pd.Series(list(ids), dtype=object)
        return Table(["id"], [as_ids(column.astype(float)) if column.infer_objects().dtype.kind == "f" else column])
    frame = as_pandas(value)
    labelled = frame is not None
    if frame is None and (name in ("signals", "data", "truth", "adjacency") or _is_square(name, value)):
        return _npy(as_numbers(name, value))
    frame = _rows(name, value) if frame is None else frame
    require_rows(name, frame)
    numbered = counts_from_zero(frame.columns)
    if name == "coordinates" and not labelled:
        # As a file, since the rows of a table in memory have labels.
        frame = frame.apply(lambda column: pd.Series(as_ids(column)))
        return [_bytes(frame.to_csv(header=not numbered, index=False))]
    if name == "adjacency" or (name == "distances" and labelled and set(frame.index) == set(frame.columns)):
        frame = frame.astype(np.int64) if set(frame.dtypes) == {np.dtype(bool)} else frame
        table = table_of(frame.rename_axis(index=[None] * frame.index.nlevels))
        if counts_from_zero(frame.index) and set(frame.index) == set(frame.columns):
            table.names.insert(0, None)
            table.values.insert(0, frame.index)
        return table
    if numbered and name in ("node_features", "covariates"):
        table = table_of(frame.add_prefix("column"))
        table.by_position = not labelled
        return table
    table = table_of(frame, with_index=name not in (*_LISTS, *_MATRICES))
    table.header = not numbered
    if name != "covariates":
        # Without names, only their points tell weights from ids and times.
        count = len(table.values) if table.header else 1 + (name in (*_LISTS, "distances"))
        table.values[:count] = map(as_ids, table.values[:count])
    return table


def _is_square(name: str, value: Any) -> bool:
    if name != "distances":
        return False
    array = as_array(name, value)
    return array.ndim == 2 and len(array) == array.shape[1] and (len(array) > 3 or not array.diagonal().any())


def require_rows(name: str, frame: pd.DataFrame) -> None:
    if len(frame) == 0 or (frame.shape[1] == 0 and frame.index.nlevels == 1):
        raise ValueError(f"{name} is empty: its shape is {frame.shape}")


def file_name(name: str, content: Table | Pieces) -> str:
    """`_messages` knows these forms."""
    return f"<{name}>" if isinstance(content, Table) else f"<{name} file>"


def add_file(call: _core.Call, name: str, content: Table | Pieces) -> None:
    if not isinstance(content, Table):
        return call.add_bytes(file_name(name, content), content)
    names = [name_text(own) for own in content.names] if content.header else []
    call.add_table(file_name(name, content), names, [column_of(values) for values in content.values])
