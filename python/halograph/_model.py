"""Training a model, and using one."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import _core, _pgt
from ._calls import Command, on_own_thread
from ._dataset import Dataset, prepare
from ._evaluation import Evaluation
from ._flags import path_of, with_options
from ._labels import Labels, readings_frame
from ._messages import DataWarning
from ._options import BacktestOptions, EvaluateOptions, ForecastOptions, ImputeOptions, TrainOptions
from ._sources import Source, is_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

FilePath = str | os.PathLike[str]


class Model:
    """A trained model, from `train` or `load_model`. It belongs to no device, and never changes."""

    __module__ = "halograph"

    def __init__(self, path: FilePath, labels: Labels = Labels(), training: dict[str, Any] | None = None) -> None:
        name = path_of("path", path)
        self._described = on_own_thread(lambda: _core.describe_model(name))
        # It holds the file's bytes, so the commands see the very model that they would on the command line.
        self._content = Path(name).read_bytes()
        self._labels = labels
        #: What `halograph train --json` prints. None for a model that was loaded.
        self.training = training

    @property
    def info(self) -> dict[str, Any]:
        """What `halograph inspect --json` prints."""
        return json.loads(self._described["json"])

    @property
    def history(self) -> pd.DataFrame:
        """The training loss and the validation MAE of each epoch."""
        losses = self._described["history"].reshape(-1, 2)
        return pd.DataFrame(losses, pd.RangeIndex(1, len(losses) + 1, name="epoch"), ["training", "validation"])

    def save(self, path: FilePath) -> None:
        """Writes the file that the command line reads. A failure leaves an existing file as it was."""
        name = path_of("path", path)
        on_own_thread(lambda: _core.save_model(self._content, name))

    @with_options("evaluate")
    def evaluate(self, data: Source, *, progress: bool = True, **options: "Unpack[EvaluateOptions]") -> Evaluation:
        """Scores the test part of a dataset, or of a table like the training one, beside simple rules.

        With `predictions=True`, the result keeps each forecast that was scored.
        """
        command = Command("evaluate", options, progress)
        if "truth" in command.options:
            command.options["truth"] = self._add_data(command, "truth", command.options["truth"])
        with self._command_on(command, data):
            return _scored(command, self._labels_for(data), self.info["task"] == "forecast")

    @with_options("forecast")
    def forecast(self, data: Source, *, progress: bool = True, **options: "Unpack[ForecastOptions]") -> pd.DataFrame:
        """Forecasts past the end of a dataset, or of a table like the training one.

        The result has the columns `time`, `node`, each target, any quantiles and, if there are several, `sequence`.
        """
        return readings_frame(*self._read(Command("forecast", options, progress), data))

    @with_options("impute")
    def impute(self, data: Source, *, progress: bool = True, **options: "Unpack[ImputeOptions]") -> pd.DataFrame:
        """Fills the gaps of a dataset or a table, with a model from `train(task="impute")`.

        The result has the columns `time`, `node` and each feature. Given readings stay as they were.
        """
        return readings_frame(*self._read(Command("impute", options, progress), data))

    def _read(self, command: Command, data: Source) -> tuple[_core.Dataset, Labels]:
        with self._command_on(command, data):
            result = command.run()
        return result, command.labels(result).filled_from(self._labels_for(data))

    def _labels_for(self, data: Source) -> Labels:
        return data._labels.filled_from(self._labels) if isinstance(data, Dataset) else self._labels

    def _add_data(self, command: Command, name: str, data: Source) -> str:
        if _pgt.is_signal(data):
            data = prepare(data, progress=False)
        if isinstance(data, Dataset):
            return _add_dataset(command, name, data)
        return command.add_signals(name, data, self._described["data"])

    @contextlib.contextmanager
    def _command_on(self, command: Command, data: Source) -> Iterator[None]:
        name = self._add_data(command, "data", data)
        with _as_file(self._content) as path:
            command.subjects = [path, name]
            yield

    def __repr__(self) -> str:
        return "halograph.Model\n" + self._described["text"].rstrip()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._content, self._labels, self.training)


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(prefix="halograph-", suffix=".h5") as file:
        file.write(content)
        file.flush()
        try:
            yield file.name
        except Exception as failure:
            if len(failure.args) == 1 and isinstance(failure.args[0], str):
                failure.args = (failure.args[0].replace(file.name, "the model"),)
            raise


def _unpickled(content: bytes, labels: Labels, training: dict[str, Any] | None) -> Model:
    with _as_file(content) as path:
        return Model(path, labels, training)


def load_model(path: FilePath) -> Model:
    """Reads a file of `Model.save` or of `halograph train`. A checkpoint gives the best model so far."""
    return Model(path)


def as_model(model: object) -> Model:
    if isinstance(model, str | os.PathLike):
        return Model(model)
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model or its path, not {type(model).__name__}")
    return model


def _add_dataset(command: Command, name: str, dataset: object) -> str:
    if is_path(dataset):
        return path_of(name, dataset)
    if not isinstance(dataset, Dataset):
        raise TypeError(f"dataset must be a Dataset or its path, not {type(dataset).__name__}: make one with prepare")
    command.held[f"<{name}>"] = dataset._data
    return f"<{name}>"


@contextlib.contextmanager
def _training(
    name: str, dataset: object, options: Mapping[str, Any], progress: bool
) -> Iterator[tuple[Command, Labels]]:
    command = Command(name, options, progress)
    dataset = prepare(dataset, progress=progress) if _pgt.is_signal(dataset) else dataset
    command.subjects = [_add_dataset(command, "data", dataset)]
    with contextlib.ExitStack() as files:
        if isinstance(start := command.options.get("from_"), Model):
            command.options["from_"] = files.enter_context(_as_file(start._content))
        elif start is not None:
            command.options["from_"] = path_of("from_", start)
        yield command, dataset._labels if isinstance(dataset, Dataset) else Labels()


@with_options("train")
def train(dataset: Dataset | FilePath, *, progress: bool = True, **options: "Unpack[TrainOptions]") -> Model:
    """Trains a model to forecast, or with `task="impute"` to fill gaps.

    With `output`, the model is saved there too. Ctrl-C keeps a checkpoint beside that file, or in a
    temporary folder, from which the same call with `resume=True` goes on.
    """
    with _training("train", dataset, options, progress) as (command, labels):
        if "output" in command.options:
            return Model(command.options["output"], labels, json.loads(command.run()["json"]))
        if command.options.get("resume") is True:
            raise ValueError("resume needs the output of the run to go on from")
        path = command.options["output"] = Path(tempfile.mkdtemp(prefix="halograph-"), "model.h5")
        try:
            model = Model(path, labels, json.loads(command.run()["json"]))
            path.unlink()
            return model
        except DataWarning as warning:
            raise DataWarning(f"{warning} The trained model is kept: load_model('{path}')") from None
        except KeyboardInterrupt as stop:
            if not any(path.parent.glob("*.checkpoint")):
                raise
            raise KeyboardInterrupt(f"{stop}: call train again with output='{path}', resume=True") from None
        finally:
            # It stays if it holds a checkpoint, or a model that could not be returned.
            with contextlib.suppress(OSError):
                path.parent.rmdir()


@with_options("backtest")
def backtest(dataset: Dataset | FilePath, *, progress: bool = True, **options: "Unpack[BacktestOptions]") -> Evaluation:
    """Cuts the test part into `folds`, and scores each with a model that is trained on all before it."""
    with _training("backtest", dataset, options, progress) as (command, labels):
        return _scored(command, labels, True)


def _scored(command: Command, labels: Labels, has_report: bool) -> Evaluation:
    if isinstance(command.options.get("predictions"), bool):
        command.keeps_predictions = command.options.pop("predictions")
    with tempfile.TemporaryDirectory(prefix="halograph-") as folder:
        if has_report:
            command.options.setdefault("report", Path(folder, "report.html"))
        results = command.run()
        report = Path(path_of("report", command.options["report"])) if has_report else None
        page = report.read_text("utf-8", "replace") if report and report.is_file() else None
    if "dataset" in results:
        labels = command.labels(results["dataset"]).filled_from(labels)
    return Evaluation(results, labels, page)


def evaluate(
    model: Model | FilePath, data: Source, *, progress: bool = True, **options: "Unpack[EvaluateOptions]"
) -> Evaluation:
    """As `Model.evaluate`, for a model or its path."""
    return as_model(model).evaluate(data, progress=progress, **options)


def forecast(
    model: Model | FilePath, data: Source, *, progress: bool = True, **options: "Unpack[ForecastOptions]"
) -> pd.DataFrame:
    """As `Model.forecast`, for a model or its path."""
    return as_model(model).forecast(data, progress=progress, **options)


def impute(
    model: Model | FilePath, data: Source, *, progress: bool = True, **options: "Unpack[ImputeOptions]"
) -> pd.DataFrame:
    """As `Model.impute`, for a model or its path."""
    return as_model(model).impute(data, progress=progress, **options)
