"""A model in a service."""

import operator
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import _core
from ._calls import Result, on_own_thread, on_this_thread
from ._flags import flag_for, path_of
from ._frames import as_pandas, signals_of
from ._labels import Labels, filled_steps, id_text, rows_of
from ._model import FilePath, Model, _as_file, as_model
from ._sources import Source, as_array, as_numbers


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, but is {value}")
    return operator.index(value)


def _places(name: str, labels: Any, known: list[str]) -> np.ndarray:
    texts = [id_text(label) for label in labels]
    places = pd.Index(known).get_indexer(texts)
    if (places < 0).any():
        choices = f"which is none of {', '.join(known[:20])}" if known else "but the model takes none"
        raise ValueError(f"{name} has '{texts[places.argmin()]}', {choices}")
    return places.astype(np.int32)


def _distinct_places(name: str, labels: pd.Index, known: list[str]) -> np.ndarray:
    places = _places(name, labels, known)
    if (again := pd.Index(places).duplicated()).any():
        raise ValueError(f"{name} has '{known[places[again][0]]}' twice")
    return places


def _encoded(what: str, values: "Mapping[str, Any] | pd.Series", columns: list[tuple[str, list[str]]]) -> list[float]:
    """A number for each of a dataset's covariates or node features. A category is its place among the column's."""
    numbers = [np.nan] * len(columns)
    for place, (_, value) in zip(_places(what, values.keys(), [own[0] for own in columns]), values.items()):
        name, categories = columns[place]
        if not categories:
            numbers[place] = float(as_numbers(name, [value]).item())
        elif id_text(value) in categories:
            numbers[place] = categories.index(id_text(value))
    return numbers


class Forecaster:
    """Takes one step of readings at a time, and forecasts at any moment, in memory that does not grow.

    It gives what `Model.forecast` gives on all that was pushed. `device` is `auto`, `cpu` or `cuda:N`.
    For other nodes than the model's, give their `node_ids`, `edges` and any `node_features`. Those are a frame with a
    row for each node, whose ids are its index or its column `node`. Threads that share one take turns.
    """

    __module__ = "halograph"

    def __init__(
        self,
        model: Model | FilePath,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int = 1,
        node_ids: Sequence[Any] | None = None,
        edges: Source = None,
        node_features: Source = None,
    ) -> None:
        self._model = as_model(model)
        self._options = dict(
            device=device,
            precision=precision,
            threads=threads,
            node_ids=node_ids,
            edges=edges,
            node_features=node_features,
        )
        self._data: _core.Dataset = self._model._described["data"]
        if not isinstance(device, str):
            raise TypeError(f"device must be text such as 'cpu' or 'cuda:0', not {type(device).__name__}")
        if not isinstance(precision, str) or precision not in _core.precisions:
            raise ValueError(f"precision must be one of {', '.join(_core.precisions)}, not {precision!r}")
        if node_ids is not None and (as_array("node_ids", node_ids).ndim != 1 or len(node_ids) == 0):
            raise ValueError("node_ids must be a list of one id or more")
        given = {} if node_ids is None else {id_text(node): node for node in node_ids}
        ids = [] if node_ids is None else [id_text(node) for node in node_ids]
        self._labels = Labels(given).filled_from(self._model._labels)
        self._ids = ids or self._data.node_ids(0)
        settings = (device, _core.precisions[precision], _whole("threads", threads, 1, 1024), ids)
        of_nodes = (self._graph(edges), self._node_features(node_features))
        with _as_file(self._model._content) as path:
            self._own = on_own_thread(lambda: _core.Forecaster(path, *settings, *of_nodes))
        self._ids = self._own.node_ids
        self._lock = threading.Lock()

    @property
    def nodes(self) -> pd.Index:
        """The order of the nodes in an array."""
        return self._labels.node_ids(self._ids)

    @property
    def features(self) -> list[str]:
        """The order of the features in an array."""
        return self._data.features

    @property
    def ready(self) -> bool:
        """Whether it has had the steps that a forecast reads."""
        return self._in_turn(lambda: self._own.ready)

    @property
    def next_time(self) -> Any:
        """The time to give `push` for the step after the last one. None before the first."""
        time = self._in_turn(lambda: self._own.next_time)
        if time is None:
            return None
        return self._labels.times(np.array([time + self._data.label_lag(False)]), self._data)[0]

    def push(self, time: Any, readings: Any, edges: Source = None) -> None:
        """Adds the step at `time`. The steps since the last one have no readings, as have nodes that are left out.

        `readings` is a Series or a dict by node, an array `[nodes]` or `[nodes, features]`, or one step's rows of a
        frame like the training one. A frame may also have the nodes in its index and a column for each feature.
        `missing_value` and `hour_ending` apply as they did to the training data. `edges` has the columns `source`,
        `target` and optionally `weight` and `type`. Without it, the graph stays. A refused push changes nothing.
        """
        if isinstance(readings, pd.DataFrame) and isinstance(time, pd.Timestamp):
            for own in (readings.index, readings.get(self._data.time_column)):
                if own is not None and own.dtype.kind == "M" and (own != time).any():
                    raise ValueError(f"readings has rows of another time than {time}")
        values = self._readings(readings).reshape(-1)
        self._data.blank_codes(values)
        self._in_turn(lambda: self._own.push(self._step(time), values, self._graph(edges)))
        if isinstance(time, pd.Timestamp):
            self._labels = self._labels.filled_from(Labels(time=pd.DatetimeIndex([time]).dtype))

    def set_covariates(self, time: Any, values: "Mapping[str, Any] | pd.Series") -> None:
        """Gives the covariates at `time` by name, before that step is pushed or forecast."""
        if not isinstance(values, Mapping | pd.Series):
            raise TypeError(f"values must be a dict or a Series by name, not {type(values).__name__}")
        numbers = _encoded("values", values, self._data.covariates)
        self._in_turn(lambda: self._own.set_covariates(self._step(time, of_covariates=True), numbers))

    def forecast(self, steps: int | None = None, known: Any = None) -> pd.DataFrame:
        """The next `steps`, by default the model's horizon, as `Model.forecast` gives them.

        If some features are known in advance, `known` is their array `[steps, nodes, known features]`, with the
        steps rounded up to whole horizons.
        """
        count = 0 if steps is None else _whole("steps", steps, 1, 10**9)
        ahead = np.array(as_numbers("known", [] if known is None else known), np.float64).reshape(-1)
        self._data.blank_codes(ahead)
        times, names, values = self._in_turn(lambda: self._own.forecast(count, ahead))
        times, values = filled_steps(times, values)
        rows = rows_of(0, times, len(self._ids), names, values)
        return self._labels.long_frame(self._data, [rows], [self._ids]).drop(columns="sequence", errors="ignore")

    def save(self, path: FilePath) -> None:
        """Saves all that it remembers of the pushes. A failure leaves an existing file as it was."""
        name = path_of("path", path)
        self._in_turn(lambda: self._own.save(name), on_own_thread)

    def load(self, path: FilePath) -> None:
        """Takes that over, on any device. It must come from the same model and nodes."""
        name = path_of("path", path)
        self._in_turn(lambda: self._own.load(name), on_own_thread)

    def _in_turn(self, work: Callable[[], Result], where: Callable[..., Result] = on_this_thread) -> Result:
        def locked() -> Result:
            with self._lock:
                return work()

        return where(locked)

    def _step(self, time: Any, of_covariates: bool = False) -> int:
        words = flag_for("forecast", "origin")._replace(name="--time").words(time)
        text = words[0].removeprefix("--time=") if words else ""
        return self._data.step_labelled(text, of_covariates, self._own.next_time)

    def _readings(self, readings: Any) -> np.ndarray:
        values = np.full((len(self._ids), len(self.features)), np.nan)
        frame = self._by_node(readings)
        if frame is None:
            given = as_numbers("readings", readings)
            if values.shape not in (given.shape, (*given.shape, 1)):
                raise ValueError(f"readings has the shape {given.shape}, but (nodes, features) is {values.shape}")
            values[:] = given.reshape(values.shape)
        else:
            nodes = _distinct_places("readings", frame.index, self._ids)
            values[np.ix_(nodes, _distinct_places("readings", frame.columns, self.features))] = as_numbers(
                "readings", frame
            )
        return values

    def _by_node(self, readings: Any) -> pd.DataFrame | None:
        """With the nodes in the index and the features as columns. None for what has no labels."""
        if isinstance(readings, pd.Series) and readings.index.nlevels > 1:
            readings = readings.to_frame().T.rename_axis(self._data.time_column or None)
        if isinstance(readings, pd.DataFrame) and max(readings.index.nlevels, readings.columns.nlevels) > 1:
            table = signals_of(readings, self._data.time_column or None, self._data.node_column or None)
            columns = {name: np.asarray(values) for name, values in zip(table.names, table.values)}
            readings = pd.DataFrame(columns).drop(columns=["time", None], errors="ignore")
        if isinstance(readings, Mapping | pd.Series):
            if len(self.features) > 1:
                raise ValueError(f"readings must be a frame with the columns {', '.join(self.features)}")
            return pd.Series(readings).drop(self._data.time_column, errors="ignore").to_frame(self.features[0])
        named = hasattr(type(readings), "columns") or getattr(getattr(readings, "dtype", None), "names", None)
        if not named or (frame := as_pandas(readings)) is None:
            return None
        frame = frame.drop(columns=self._data.time_column, errors="ignore")
        if (node := self._data.node_column or "node") in frame.columns:
            return frame.set_index(node)
        if len(frame) == 1 and len(self.features) == 1 and list(frame.columns) != self.features:
            return frame.T.set_axis(self.features, axis=1)
        if isinstance(readings, pd.DataFrame):
            return frame
        if len(frame) != len(self._ids):
            raise ValueError(f"readings needs a column '{node}', or a row for each of the {len(self._ids)} nodes")
        return frame.set_axis(self._ids)

    def _graph(self, edges: Source) -> _core.Graph | None:
        if edges is None:
            return None
        frame = as_pandas(edges)
        if frame is None or not {"source", "target"} <= set(frame.columns):
            raise TypeError("edges must be a frame with the columns source and target")
        ends = [_places("edges", frame[end], self._ids) for end in ("source", "target")]
        weights = as_numbers("edges' weight", frame.get("weight", np.ones(len(frame)))).astype(np.float64)
        types = _places("edges", frame["type"], self._data.edge_types) if "type" in frame else np.zeros_like(ends[0])
        return _core.Graph(len(self._ids), ends[0], ends[1], weights, types)

    def _node_features(self, given: Source) -> list[float]:
        if given is None:
            return []
        frame = as_pandas(given)
        if frame is None:
            raise TypeError("node_features must be a frame with a row for each node")
        frame = frame.set_index("node") if "node" in frame else frame
        rows = dict(zip(map(id_text, frame.index), frame.to_dict("records")))
        if len(rows) < len(frame) or not rows.keys() >= set(self._ids):
            raise ValueError(
                "node_features must have one row for each node, with its id in the index or a column 'node'"
            )
        columns = self._data.node_features
        return [number for node in self._ids for number in _encoded("node_features", rows[node], columns)]

    def __repr__(self) -> str:
        state = "ready" if self.ready else "not ready"
        return f"<halograph.Forecaster of {len(self._ids)} nodes, {state}, next step at {self.next_time}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = b""
        if self.next_time is not None:
            with _as_file(b"") as path:
                self.save(path)
                with open(path, "rb") as file:
                    state = file.read()
        return _unpickled, (self._model, self._options, state, self._labels)


def _unpickled(model: Model, options: dict[str, Any], state: bytes, labels: Labels) -> Forecaster:
    forecaster = Forecaster(model, **options)
    forecaster._labels = labels
    if state:
        with _as_file(state) as path:
            forecaster.load(path)
    return forecaster
