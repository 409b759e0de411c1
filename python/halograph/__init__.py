"""Temporal graph neural networks on one GPU or many.

    dataset = halograph.prepare(speeds, edges=streets)
    model = halograph.train(dataset)
    print(model.evaluate(dataset))
    future = model.forecast(speeds)

The options are the command line's flags in snake case, and the files are the same.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__

__all__ = [
    "DataWarning",
    "Dataset",
    "Evaluation",
    "Forecaster",
    "Model",
    "__version__",
    "backtest",
    "evaluate",
    "fetch",
    "forecast",
    "impute",
    "load_dataset",
    "load_model",
    "prepare",
    "train",
]

if TYPE_CHECKING:
    from ._dataset import Dataset, fetch, load_dataset, prepare
    from ._evaluation import Evaluation
    from ._forecaster import Forecaster
    from ._messages import DataWarning
    from ._model import Model, backtest, evaluate, forecast, impute, load_model, train
else:
    # The command and halograph.torch start without importing pandas.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for part in ("_messages", "_evaluation", "_dataset", "_model", "_forecaster"):
                if found := getattr(import_module(f".{part}", __name__), name, None):
                    return found
        raise AttributeError(f"module 'halograph' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
