"""The signals of PyTorch Geometric Temporal, which are known by their attributes alone."""

from typing import Any

import numpy as np
import pandas as pd

from ._messages import warn
from ._sources import as_numbers


def is_signal(value: object) -> bool:
    kinds = ("edge_index", "edge_indices")
    return not isinstance(value, pd.DataFrame) and hasattr(value, "targets") and any(hasattr(value, k) for k in kinds)


def _edges(index: Any, weights: Any) -> pd.DataFrame:
    ends = as_numbers("the signal's edge_index", index)
    if ends.size > 0 and (ends.ndim != 2 or len(ends) != 2):
        raise ValueError(f"the signal's edge_index has the shape {ends.shape}, and not (2, edges)")
    source, target = ends.reshape(2, -1).astype(np.int64)
    weight = np.ones(len(source)) if weights is None else as_numbers("the signal's edge_weight", weights)
    if weight.shape != source.shape:
        raise ValueError(f"the signal has {len(source)} edges, but weights of shape {weight.shape}")
    return pd.DataFrame({"source": source, "target": target, "weight": weight})


def edges_of(signal: Any) -> pd.DataFrame:
    if hasattr(signal, "edge_index"):
        return _edges(signal.edge_index, getattr(signal, "edge_weight", None))
    weights = getattr(signal, "edge_weights", None)
    weights = [None] * len(signal.edge_indices) if weights is None else weights
    if not len(weights) == len(signal.edge_indices) == len(signal.targets):
        raise ValueError("the signal's edge_indices, edge_weights and targets differ in length")
    steps = (_edges(*graph).assign(time=step) for step, graph in enumerate(zip(signal.edge_indices, weights)))
    return pd.concat(steps, ignore_index=True)


def _stack(name: str, snapshots: Any) -> np.ndarray:
    return as_numbers(name, [as_numbers(name, snapshot) for snapshot in snapshots])


def series_of(signal: Any) -> np.ndarray:
    """The series that its snapshots were cut from, as `[steps, nodes]` or `[steps, nodes, features]`."""
    series = _stack("the signal's targets", signal.targets)
    if series.ndim not in (2, 3) or series.size == 0:
        raise ValueError(f"the signal's targets have the shape {series.shape}, and not (snapshots, nodes)")
    snapshots = len(series)
    if series.ndim == 3 and _same(series[1:, :, :-1], series[:-1, :, 1:]):
        series = np.concatenate([series[:, :, 0], series[-1, :, 1:].T])
    features = getattr(signal, "features", None)
    if features is None or len(features) == 0 or features[0] is None:
        return series
    lags = _stack("the signal's features", features)
    more = lags.ndim == 4 and lags.shape[2] > 1
    lags = lags[:, :, 0] if lags.ndim == 4 else lags
    lagged = series.ndim == 2 and lags.ndim == 3 and lags.size > 0 and _same(lags[1:, :, -1], series[: snapshots - 1])
    if more or not lagged:
        warn("The series is the signal's targets. Its features are not used, except for the targets' past.")
    # A changing graph has no snapshots for the steps before the first target.
    return np.concatenate([lags[0].T, series]) if lagged and hasattr(signal, "edge_index") else series


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.array_equal(first, second, equal_nan=True)
