#!/usr/bin/env python3
"""Boosted trees on lags, under halograph's default split and its metric. Prints the test MAE as JSON.

One model serves all nodes and steps of the first feature. It reads the window, the neighbours' lags, the target's
earlier seasons and the calendar, and predicts the change from the last observed value in units of the node's recent
size. Its trees are counted on the validation part. It needs halograph's Python package, SciPy and scikit-learn 1.7.
"""

import argparse
import json
import time
from pathlib import Path

import halograph
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.ensemble import HistGradientBoostingRegressor

MOST_ROWS = 1_000_000


def readings_of(dataset: halograph.Dataset) -> pd.DataFrame:
    """A row for each step, and a column for each node. The steps must be evenly spaced."""
    long = dataset.to_frame()
    wide = long.pivot(index="time", columns="node", values=long.columns[2])[dataset.nodes]
    step = wide.index.to_series().diff().min()
    if isinstance(step, pd.Timedelta):
        return wide.asfreq(step)
    return wide.reindex(range(wide.index[0], wide.index[-1] + 1, int(step)))


def links_of(dataset: halograph.Dataset, until: object) -> scipy.sparse.csr_matrix:
    """A row for each target. A changing graph's snapshots are added up."""
    edges, nodes = dataset.edges(), dataset.nodes
    edges = edges[edges["time"] < until] if "time" in edges else edges
    ends = (nodes.get_indexer(edges["target"]), nodes.get_indexer(edges["source"]))
    return scipy.sparse.csr_matrix((edges["weight"], ends), (len(nodes), len(nodes)))


def seasons_of(times: pd.Index, series: np.ndarray, horizon: int) -> list[int]:
    """In steps. Without dates it is the lag at which the training part's mean repeats best."""
    if isinstance(times, pd.DatetimeIndex):
        spans = [round(pd.Timedelta(days=days) / (times[1] - times[0])) for days in (1, 7, 364)]
        return [span for span in spans if 1 < span < len(series) / 2]
    mean = pd.Series(series.mean(1)).diff(max(1, horizon // 4))
    return [max(range(horizon + 1, max(horizon + 2, min(400, len(series) // 3))), key=mean.autocorr)]


def score(path: Path, horizon: int, window: int) -> dict[str, float]:
    began = time.monotonic()
    dataset = halograph.load_dataset(path)
    frame = readings_of(dataset)
    values = frame.to_numpy()
    steps, nodes = values.shape
    marks = [window, steps * 7 // 10, steps * 8 // 10, steps]
    last = frame.ffill().fillna(np.nanmean(values[: marks[1]])).to_numpy()
    trained = last[: marks[1]]
    seasons = seasons_of(frame.index, trained, horizon)
    links = links_of(dataset, frame.index[marks[1]])
    near = [(side @ last.T).T / np.maximum(np.asarray(side.sum(1)).ravel(), 1e-12) for side in (links, links.T)]
    recent = pd.DataFrame(last).abs().rolling(2 * window, min_periods=1).mean().to_numpy()
    scale, level, everyone = recent + 0.1 * np.abs(trained).mean(0) + 1e-6, trained.mean(0), last.mean(1)

    def table(part: int, most: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first = max(marks[part], window)
        shape = (max(0, marks[part + 1] - horizon + 1 - first), horizon, nodes)
        count = int(np.prod(shape))
        chosen = np.arange(count) if count <= most else np.random.default_rng(0).integers(0, count, int(most))
        origin, ahead, node = np.unravel_index(chosen, shape)
        seen = ~np.isnan(values[origin + first + ahead, node])
        now, ahead, node = origin[seen] + first - 1, ahead[seen] + 1, node[seen]
        base, unit = last[now, node], scale[now, node]

        def change(series: np.ndarray, at: np.ndarray) -> np.ndarray:
            return np.where(at >= 0, (series[np.maximum(at, 0), node] - base) / unit, np.nan)

        columns = [ahead, node, level[node], base / unit, unit, (level[node] - base) / unit]
        columns += [np.isnan(values[now, node]), *(change(last, now - lag) for lag in range(1, window))]
        columns += [change(side, now - lag) for side in near for lag in (0, min(2, window - 1))]
        columns += [(everyone[now] - everyone[now - lag]) / (np.abs(everyone[now]) + 1e-6) for lag in (1, window - 1)]
        for season in seasons:
            back = now + ahead - season * -(-ahead // season)
            columns += [(now + ahead) % season, *(change(last, at) for at in (back, back - season, now - season))]
        return np.stack(columns, 1, dtype=np.float32), (values[now + ahead, node] - base) / unit, unit

    (x, y, unit), (x_val, y_val, unit_val) = table(0, MOST_ROWS), table(1, MOST_ROWS / 5)
    model = HistGradientBoostingRegressor(
        loss="absolute_error",
        max_iter=400,
        max_leaf_nodes=127 if len(y) > 200_000 else 31,
        early_stopping=True,
        n_iter_no_change=20,
        tol=0,
        random_state=0,
    )
    model.fit(x, y, unit, X_val=x_val, y_val=y_val, sample_weight_val=unit_val)
    x, y, unit = table(2, np.inf)
    mae, last_value = (float((np.abs(guess - y) * unit).mean()) for guess in (model.predict(x), 0))
    return {"mae": mae, "last_value": last_value, "seconds": round(time.monotonic() - began, 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a file of halograph prepare")
    parser.add_argument("--horizon", type=int, default=12)
    parser.add_argument("--window", type=int, default=12)
    arguments = parser.parse_args()
    print(json.dumps(score(arguments.dataset, arguments.horizon, arguments.window)))
