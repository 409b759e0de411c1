"""Errors, warnings, signals, threads and forks."""

import concurrent.futures
import inspect
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import halograph
import numpy as np
import pandas as pd
import pytest
import write_options
from samples import CPU, SMALL, assert_equal_frames, long, program, speeds, streets


def test_the_options_types_follow_the_flags() -> None:
    assert write_options.TARGET.read_text() == write_options.source(), "run tests/python/write_options.py"
    assert "learning_rate: Where its cosine" in str(inspect.getdoc(halograph.train))


def test_the_command_imports_nothing_heavy() -> None:
    check = "import sys, halograph.__main__; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"epoch": 3}, TypeError, "unexpected keyword argument 'epoch'. Did you mean 'epochs'"),
        ({"epochs": "3"}, TypeError, "epochs must be a whole number, not str"),
        ({"refit": "no"}, TypeError, "refit must be True or False"),
        ({"learning_rate": -1}, ValueError, "^learning_rate: -1 is not a number above 0"),
        ({"batch_size": 2**70}, ValueError, "^batch_size"),
        ({"loss": "huber"}, ValueError, "^loss.*poisson"),
        ({"hidden": -4}, ValueError, "^hidden "),
        ({"split": [0.5]}, ValueError, "^split takes two shares"),
        ({"resume": True}, ValueError, "resume needs the output"),
        ({"memory_limit": "2kB"}, MemoryError, "memory"),
        ({"from_": "no-such-model.h5"}, FileNotFoundError, "no-such-model.h5"),
        ({"output": "no-such-folder/model.h5"}, FileNotFoundError, "no-such-folder"),
    ],
)
def test_errors_name_pythons_arguments(
    options: dict[str, Any], kind: type[Exception], message: str, dataset: halograph.Dataset
) -> None:
    with pytest.raises(kind, match=message) as raised:
        halograph.train(dataset, **{**SMALL, **options})
    assert "--" not in str(raised.value) and "`" not in str(raised.value)


@pytest.mark.parametrize(
    "text", ["line 7", "MPI", "out of memory", "Permission denied", "no --drop-blank-ends", "<edges>"]
)
def test_a_users_text_stays_text_in_an_error(text: str) -> None:
    edges = pd.DataFrame({"source": [speeds().columns[0]], "target": [text]})
    with pytest.raises(ValueError, match=f"'{text}'"):
        halograph.prepare(speeds(), edges=edges)


def test_errors_name_a_frames_row() -> None:
    frame = long(speeds()).astype({"speed": object})
    frame.loc[77, "speed"] = "fast"
    with pytest.raises(ValueError, match=r"^signals, row 77: 'fast' in column 'speed' .* missing_value"):
        halograph.prepare(frame, node_column="station", edges=streets())
    with pytest.raises(ValueError, match=r"^edges, row 1: node '5' .* drop_unknown_nodes"):
        halograph.prepare(speeds(), edges=[(11, 7), (7, 5)])
    with pytest.raises(FileNotFoundError, match="no-such.csv"):
        halograph.prepare("no-such.csv", correlation=1)


def test_errors_about_frames_advise_no_options_for_files() -> None:
    times = speeds().reset_index().astype({"when": str})
    times.loc[40, "when"] = "noon"
    for signals, options in ((times, {}), (speeds(), {"covariates": times})):
        with pytest.raises(ValueError, match="row 40.*remove the row") as raised:
            halograph.prepare(signals, edges=streets(), **options)
        assert "skip" not in str(raised.value)


def test_a_warning_that_is_an_error_loses_no_model(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dataset = halograph.prepare(speeds(), edges=streets())
    with warnings.catch_warnings(), pytest.raises(halograph.DataWarning) as raised:
        warnings.simplefilter("error")
        halograph.train(dataset, **SMALL, split=["2024-03-31", "2025-01-01"])
    (path,) = re.findall(r"load_model\('(.*)'\)", str(raised.value))
    assert len(halograph.load_model(path).history) == 2


def test_warnings_point_at_the_caller(capfd: pytest.CaptureFixture[str]) -> None:
    with pytest.warns(halograph.DataWarning, match="Left out the text column.*'state'") as caught:
        halograph.prepare(long(speeds()).assign(state="fine"), node_column="station", edges=streets())
    assert [own.filename for own in caught] == [__file__] and capfd.readouterr() == ("", "")


def test_a_quiet_run_prints_nothing(dataset: halograph.Dataset, capfd: pytest.CaptureFixture[str]) -> None:
    halograph.train(dataset, **{**SMALL, "devices": None}).forecast(dataset, progress=False)
    assert capfd.readouterr() == ("", "")


def test_fetch_names_the_sets(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="chickenpox"):
        halograph.fetch("measles", cache=tmp_path)


def test_progress_goes_to_pythons_standard_error(
    dataset: halograph.Dataset, capsys: pytest.CaptureFixture[str]
) -> None:
    halograph.train(dataset, **{**SMALL, "progress": True})
    printed = capsys.readouterr()
    assert "epoch 2/2: training loss" in printed.err and not printed.out


HOSTILE: list[Any] = [
    *(object(), int, print, b"\xff", "\0", "\udc80", "", 1j, -1, 10**30, float("nan"), True, {1, 2}, iter([1])),
    *([], [[]], [[1], [2, 3]], [None], ["a", "b"], {}, {"a": 1}, [object()], pd.NaT, pd.Timedelta(0)),
    *(np.zeros(shape) for shape in [(), (0,), (0, 4), (4, 0), (1, 1), (2, 2), (2, 2, 2, 2)]),
    *(np.full((4, 4), value) for value in [np.inf, np.nan, 1j, "x", None, np.datetime64("NaT", "s"), 2**63 - 1]),
    *(pd.DataFrame(), pd.Series([], dtype=float), speeds()[:0], speeds()[:1], speeds()[[]], speeds() * np.nan),
    speeds().set_axis([1, 1, None, ""], axis=1),
    speeds().set_axis(["\udc80", "a\0b", "\n", (1, 2)], axis=1),
    speeds().set_axis([pd.NaT] * 120),
    speeds().set_axis(pd.DatetimeIndex(np.arange(120).astype("datetime64[s]") + 10**12)),
    speeds().set_axis(pd.interval_range(0, 120)),
    speeds().map(lambda value: [value]),
    speeds().astype(complex),
    speeds().astype("Sparse[float]"),
    pd.DataFrame({"source": np.array([2**64 - 1, 0], np.uint64), "target": [-(2**63), 1]}),
]
PLACES: dict[str, Callable[[halograph.Model, Any], object]] = {
    "signals": lambda _, value: halograph.prepare(value, correlation=1),
    "events": lambda _, value: halograph.prepare(events=value, step="1h"),
    **{
        option: lambda _, value, option=option: halograph.prepare(speeds(12), **{option: value})  # type: ignore[misc]
        for option in ("edges", "adjacency", "distances", "coordinates")
    },
    **{
        option: lambda _, value, option=option: halograph.prepare(np.eye(4), correlation=1, **{option: value})  # type: ignore[misc]
        for option in ("node_features", "covariates", "node_ids", "step", "time_zone", "missing_value")
    },
    "train": lambda _, value: halograph.train(value),
    "load": lambda _, value: halograph.load_model(value),
    "forecast": lambda model, value: model.forecast(value, **CPU),
    "origin": lambda model, value: model.forecast(speeds(12), origin=value, **CPU),
    "readings": lambda model, value: halograph.Forecaster(model, device="cpu").push("2024-01-01", value),
    "nodes": lambda model, value: halograph.Forecaster(model, device="cpu", node_ids=value),
}


@pytest.mark.parametrize("place", PLACES)
def test_anything_gives_a_result_or_a_usual_exception(place: str, model: halograph.Model) -> None:
    refused = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for value in HOSTILE:
            try:
                PLACES[place](model, value)
            except (TypeError, ValueError, OSError):
                refused += 1
    assert refused > len(HOSTILE) / 2


def test_threads_share_objects(model: halograph.Model, dataset: halograph.Dataset, tmp_path: Path) -> None:
    def work(number: int) -> pd.DataFrame:
        halograph.prepare(speeds(), edges=streets(), output=tmp_path / f"{number}.h5")
        own = halograph.train(tmp_path / f"{number}.h5", **SMALL) if number % 2 else pickle.loads(pickle.dumps(model))
        return own.forecast(dataset, **CPU)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for future in pool.map(work, range(8)):
            assert_equal_frames(future, model.forecast(dataset, **CPU))


def test_a_forked_process_works() -> None:
    run = program(
        """
import multiprocessing
def work(_):
    data = halograph.prepare(speeds(20_000), edges=streets())
    model = halograph.train(halograph.prepare(speeds(), edges=streets()), **{**SMALL, "threads": 2})
    live = halograph.Forecaster(model, device="cpu", threads=2)
    for time, row in speeds()[-6:].iterrows():
        live.push(time, row)
    return data.info, live.forecast().value.tolist()
first = work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0]).get(60) == [first]
"""
    )
    errors = run.communicate(timeout=120)[1]
    assert run.returncode == 0, errors


def test_a_forked_process_goes_on_with_a_forecaster() -> None:
    run = program(
        """
import multiprocessing
frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 1000))).add_prefix("n")
dataset = halograph.prepare(frame, edges=list(zip(frame.columns, frame.columns[1:])))
model = halograph.train(dataset, **{**SMALL, "epochs": 1, "hidden": 32})
live = halograph.Forecaster(model, device="cpu", threads=2)
for time, row in frame[:-1].iterrows():
    live.push(time, row)
live.forecast()
def work(_):
    live.push(29, frame.iloc[29])
    return live.forecast().value.tolist()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0]).get(60) == [work(0)]
"""
    )
    errors = run.communicate(timeout=120)[1]
    assert run.returncode == 0, errors


def test_scoring_stops_when_asked(
    model: halograph.Model, dataset: halograph.Dataset, monkeypatch: pytest.MonkeyPatch
) -> None:
    def stopped_at_once(work: Callable[[], Any], meanwhile: object, stop: Callable[[], None]) -> Any:
        stop()
        return work()

    monkeypatch.setattr("halograph._calls.on_own_thread", stopped_at_once)
    with pytest.raises(ValueError, match="the scoring was stopped"):
        model.evaluate(dataset, **CPU)


@pytest.mark.parametrize("named", [True, False])
def test_ctrl_c_keeps_a_checkpoint(named: bool, tmp_path: Path) -> None:
    run = program(
        f"""
import signal, tempfile
tempfile.tempdir = {str(tmp_path)!r}
signal.signal(signal.SIGINT, signal.default_int_handler)
def caught():
    return [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigIgn"))]
dataset = halograph.prepare(speeds(), edges=streets())
before = caught()
options = dict(SMALL, epochs=100_000, progress=True, output={str(tmp_path / "model.h5") if named else None!r})
try:
    halograph.train(dataset, **options)
except KeyboardInterrupt as stop:
    print(stop)
assert caught() == before
"""
    )
    assert run.stderr is not None and any(line.startswith("epoch 2/") for line in run.stderr)
    run.send_signal(signal.SIGINT)
    said, errors = run.communicate(timeout=60)
    assert run.returncode == 0, errors
    (checkpoint,) = tmp_path.rglob("model.h5.checkpoint")
    assert "resume goes on from step" in said and (named or str(checkpoint.with_suffix("")) in said)
    assert halograph.load_model(checkpoint).info["epochs"] >= 2
