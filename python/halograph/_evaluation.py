"""A model's scores."""

import html
import json
from typing import Any

import numpy as np
import pandas as pd

from ._labels import VALUE, Labels, all_ids, rows_of

_ERRORS = ("mae", "rmse", "mape")


def _row(scores: dict[str, Any]) -> dict[str, Any]:
    """With the MAE of each baseline."""
    own = {name: value for name, value in scores.items() if not isinstance(value, list | dict)}
    return own | {f"{name}_mae": other["mae"] for name, other in scores.get("baselines", {}).items()}


class Evaluation:
    """A model's errors beside those of simple rules, in the data's units. A notebook shows its report.

    `evaluation["mae"]` and the like are the keys of `halograph evaluate --json`, and `info` has them all.
    """

    __module__ = "halograph"

    def __init__(self, results: dict[str, Any], labels: Labels, page: str | None) -> None:
        self.info: dict[str, Any] = json.loads(results["json"])
        #: The report, as one page. An imputer has none.
        self.html = page
        self._text: str = results["text"]
        self._by_node = _by_node(results, labels) if "by_node" in results else None
        self._predictions = _predictions(results, labels, self.info) if results.get("predictions") else None

    def __getitem__(self, key: str) -> Any:
        return self.info[key]

    @property
    def mae(self) -> float | None:
        """The mean absolute error, over all steps ahead."""
        return self.info["mae"]

    @property
    def rmse(self) -> float | None:
        """The root mean squared error."""
        return self.info["rmse"]

    @property
    def mape(self) -> float | None:
        """The mean absolute percentage error, over the targets that are not 0."""
        return self.info["mape"]

    @property
    def verdict(self) -> str:
        """A sentence that compares the model with the best baseline."""
        return self.info.get("verdict", "")

    @property
    def scores(self) -> pd.DataFrame:
        """The errors of the model and of each baseline."""
        rows = {"model": self.info, **self.info["baselines"]}
        return pd.DataFrame([[own[name] for name in _ERRORS] for own in rows.values()], list(rows), _ERRORS, float)

    @property
    def by_horizon(self) -> pd.DataFrame:
        """The errors at each step ahead, and each baseline's MAE."""
        frame = self._table("by_horizon", "step")
        for name, scores in self.info["baselines"].items():
            frame[f"{name}_mae"] = [step["mae"] for step in scores["by_horizon"]]
        return frame

    @property
    def by_node(self) -> pd.DataFrame:
        """Each node's MAE in each target, from the highest down."""
        if self._by_node is None:
            raise AttributeError("an imputer's evaluation has no by_node: see by_target")
        return self._by_node

    @property
    def by_target(self) -> pd.DataFrame:
        """The errors in each of several targets. For an imputer, in each kind of gap and feature."""
        gaps = {name: own["by_feature"] for name, own in self.info.items() if name in ("points", "blocks", "truth")}
        if gaps:
            return pd.DataFrame([{"gaps": name} | _row(own) for name, all in gaps.items() for own in all])
        return self._table("by_target", "name")

    @property
    def quantiles(self) -> pd.DataFrame:
        """For each quantile, the share of the targets at or below it, and its pinball loss."""
        return self._table("quantiles", "level")

    @property
    def folds(self) -> pd.DataFrame:
        """The errors in each stretch of a backtest."""
        return pd.DataFrame([_row(fold) for fold in self.info.get("folds", [])])

    @property
    def predictions(self) -> pd.DataFrame:
        """With `predictions=True`: each forecast that was scored, beside what came."""
        if self._predictions is None:
            raise AttributeError("the predictions were not kept: give predictions=True")
        return self._predictions

    def _table(self, key: str, index: str) -> pd.DataFrame:
        rows = [_row(own) for own in self.info.get(key, [])]
        return pd.DataFrame(rows).set_index(index) if rows else pd.DataFrame()

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str | None:
        if self.html is None:
            return None
        # A frame keeps the page's styles from the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:48em;border:0"></iframe>'


def _by_node(results: dict[str, Any], labels: Labels) -> pd.DataFrame:
    blocks = [
        {"node": own["node"], VALUE + "target": np.full(len(own["node"]), target), **own}
        for target, own in zip(results["targets"], results["by_node"])
    ]
    return labels.long_frame(results["dataset"], blocks, all_ids(results["dataset"])) if blocks else pd.DataFrame()


def _predictions(results: dict[str, Any], labels: Labels, info: dict[str, Any]) -> pd.DataFrame:
    targets, ids = results["targets"], all_ids(results["dataset"])
    quantiles = [f"{target}_q{own['level']}" for own in info.get("quantiles", []) for target in targets]
    scored = [name for target in targets for name in (VALUE + target, f"{target}_true")]
    blocks = []
    for sequence, times, values, truth in results["predictions"]:
        nodes = len(ids[sequence])
        rows = rows_of(sequence, times, nodes, targets + quantiles, values)
        rows |= dict(zip(scored[1::2], truth.reshape(-1, len(targets)).T))
        rows |= {"origin": np.full(len(rows["time"]), times[0]), "step": np.arange(1, len(times) + 1).repeat(nodes)}
        order = ["sequence", "origin", "time", "node", "step", *scored, *(VALUE + name for name in quantiles)]
        blocks.append({name: rows[name] for name in order})
    return labels.long_frame(results["dataset"], blocks, ids)
