"""Datasets, and the ways to get one."""

import functools
import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import _core, _pgt
from ._calls import Command, on_own_thread
from ._flags import path_of, with_options
from ._labels import Labels, all_ids, readings_frame
from ._messages import respelt
from ._options import FetchOptions, PrepareOptions
from ._sources import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

_GRAPHS = ("edges", "adjacency", "distances", "correlation")


class Dataset:
    """Readings on a graph, from `prepare`, `fetch` or `load_dataset`. It never changes."""

    __module__ = "halograph"

    def __init__(self, data: _core.Dataset, labels: Labels = Labels()) -> None:
        if not isinstance(data, _core.Dataset):
            raise TypeError("a Dataset comes from prepare, fetch or load_dataset")
        self._data = data
        self._labels = labels

    @functools.cached_property
    def _printed(self) -> dict[str, str]:
        return on_own_thread(self._data.describe)

    @property
    def info(self) -> dict[str, Any]:
        """What `halograph inspect --json` prints."""
        return json.loads(self._printed["json"])

    @property
    def features(self) -> list[str]:
        """The names of what each node reads at a step."""
        return self._data.features

    @property
    def nodes(self) -> pd.Index:
        """The ids, each once."""
        return self._labels.node_ids([text for own in all_ids(self._data) for text in own]).unique()

    @property
    def notes(self) -> list[str]:
        """What was merged, dropped or assumed while it was read."""
        of_frame = self._printed["text"].startswith("schema     <signals>")
        return [respelt(note, of_frame) for note in self._data.notes]

    def to_frame(self) -> pd.DataFrame:
        """The readings, with the columns `time`, `node`, each feature and, if there are several, `sequence`."""
        return on_own_thread(lambda: readings_frame(self._data, self._labels))

    def edges(self) -> pd.DataFrame:
        """The columns `source`, `target` and `weight`, and where the graph has them `time`, `type` and `sequence`."""
        data, blocks = self._data, []
        changes = any(data.snapshots(index) > 1 for index in range(data.sequences))
        for index in range(data.sequences):
            snapshot, source, target, weight, kind = on_own_thread(functools.partial(data.edges, index))
            blocks.append({"sequence": np.full(len(source), index), "source": source, "target": target})
            blocks[-1]["weight"] = weight
            if changes:
                blocks[-1]["time"] = data.times(index, data.snapshots(index))[snapshot]
            if data.edge_types:
                blocks[-1]["type"] = np.array(data.edge_types)[kind]
        return self._labels.long_frame(data, blocks, all_ids(data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that the command line reads. A failure leaves an existing file as it was."""
        name = path_of("path", path)
        on_own_thread(lambda: self._data.save(name))

    def __repr__(self) -> str:
        return "halograph.Dataset\n" + self._printed["text"].rstrip()

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "data.h5"))
            return _unpickled, (path.read_bytes(), self._labels)


def _unpickled(content: bytes, labels: Labels) -> Dataset:
    # The readings stay in the file, which has no name once this returns.
    with tempfile.NamedTemporaryFile(suffix=".h5") as file:
        file.write(content)
        file.flush()
        return Dataset(load_dataset(file.name)._data, labels)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Opens a file of `Dataset.save` or of `halograph prepare`. Its readings stay there until they are used."""
    name = path_of("path", path)
    return Dataset(on_own_thread(lambda: _core.load_dataset(name)))


@with_options("prepare")
def prepare(signals: Source = None, *, progress: bool = True, **options: "Unpack[PrepareOptions]") -> Dataset:
    """Makes a dataset from readings and a graph.

    `signals` is a frame with a column for each node, a long frame with its `node_column`, an array
    `[steps, nodes]` or `[steps, nodes, features]`, a path, or a signal of PyTorch Geometric Temporal.
    Give the graph as `edges`, `adjacency`, `distances`, `coordinates` or `correlation`. Wherever an option
    takes a file, it takes a frame or an array too. What is merged, dropped or assumed gives a `DataWarning`.
    """
    command = Command("prepare", options, progress)
    if signals is not None:
        command.options["signals"] = command.add_signals("signals", signals)
    if _pgt.is_signal(signals) and not any(graph in command.options for graph in _GRAPHS):
        command.options["edges"] = _pgt.edges_of(signals)
    data = command.run()
    return Dataset(data, command.labels(data))


@with_options("fetch")
def fetch(name: str, *, progress: bool = True, **options: "Unpack[FetchOptions]") -> Dataset:
    """Downloads a public dataset of PyTorch Geometric Temporal, such as `chickenpox`, unless it is in the cache."""
    if not isinstance(name, str):
        raise TypeError(f"name must be text, not {type(name).__name__}")
    command = Command("fetch", options, progress)
    command.subjects = [name]
    return Dataset(command.run())
