"""Python's calls give what the commands do."""

import json
import pickle
from pathlib import Path
from typing import Any

import halograph
import numpy as np
import pandas as pd
import pytest
from samples import CPU, IDS, SMALL, SMALL_FLAGS, assert_equal_frames, command, long, speeds, streets

pytestmark = pytest.mark.filterwarnings("ignore::halograph.DataWarning")


def assert_like_csv(frame: pd.DataFrame, path: Path) -> None:
    written = pd.read_csv(path, parse_dates=[name for name in ("origin", "time") if name in frame])
    assert_equal_frames(*(own.fillna({"value_true": -1}) for own in (frame, written)), check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"model": "default", "members": 1, "quantiles": [0.1, 0.9]}, {"shards": 2}])
def test_train_gives_the_commands_file(
    options: dict[str, Any], on: str, dataset: halograph.Dataset, tmp_path: Path
) -> None:
    options = {**SMALL, **options, "devices": [on] * options.get("shards", 1)}
    if options["model"] == "default":
        del options["model"]
    flags = [
        f"--{name}={','.join(map(str, np.atleast_1d(own)))}" for name, own in options.items() if name != "progress"
    ]
    dataset.save(tmp_path / "data.h5")
    printed = json.loads(command("train", tmp_path / "data.h5", "-o", tmp_path / "command.h5", "--json", *flags))
    model = halograph.train(dataset, **options)
    model.save(tmp_path / "python.h5")
    assert (tmp_path / "python.h5").read_bytes() == (tmp_path / "command.h5").read_bytes()
    assert model.training is not None and model.training["validation_mae"] == printed["validation_mae"]
    assert [rank["device"] for rank in model.training["ranks"]] == options["devices"]
    assert model.history.validation.min() == pytest.approx(printed["validation_mae"], rel=1e-4)
    assert np.isfinite(model.forecast(speeds(), devices=on).value).all()


def test_evaluate_and_forecast_give_the_commands_results(dataset: halograph.Dataset, tmp_path: Path) -> None:
    files = tmp_path / "model.h5", tmp_path / "data.h5"
    model = halograph.train(dataset, **SMALL, quantiles=(0.1, 0.9), output=files[0])
    dataset.save(files[1])
    on_cpu = "--devices=cpu", "--threads=1"
    printed = json.loads(command("evaluate", *files, "--json", "--predictions", tmp_path / "scored.csv", *on_cpu))
    scores = model.evaluate(dataset, predictions=True, **CPU)
    assert scores.info == printed == halograph.evaluate(files[0], speeds(), **CPU).info
    assert scores.mae == scores.scores.mae["model"] == printed["mae"] > 0
    assert_like_csv(scores.predictions, tmp_path / "scored.csv")
    assert list(scores.by_horizon.index) == [1, 2, 3] and list(scores.quantiles.index) == [0.1, 0.9]
    errors = (scores.predictions.value - scores.predictions.value_true).abs().groupby(scores.predictions.node).mean()
    np.testing.assert_allclose(scores.by_node.set_index("node").mae.sort_index(), errors, rtol=1e-4, equal_nan=False)
    assert scores.verdict in repr(scores) and "Mean absolute error" in str(scores._repr_html_())

    command("forecast", *files, "-o", tmp_path / "next.csv", "--steps=5", "--origin=2024-04-01T12:00", *on_cpu)
    for data in (dataset, files[1], speeds(), speeds().rename_axis(None)[IDS[::-1]]):
        future = model.forecast(data, steps=5, origin=pd.Timestamp("2024-04-01 12:00"), **CPU)
        assert_like_csv(future, tmp_path / "next.csv")


def test_backtest(dataset: halograph.Dataset, tmp_path: Path) -> None:
    dataset.save(tmp_path / "data.h5")
    printed = json.loads(command("backtest", tmp_path / "data.h5", "--folds=2", "--json", *SMALL_FLAGS))
    scores = halograph.backtest(dataset, folds=2, predictions=True, report=tmp_path / "page.html", **SMALL)
    assert scores.info == printed and len(scores.folds) == 2
    assert scores.predictions.value_true.count() == printed["count"]
    assert scores.html == (tmp_path / "page.html").read_text()


def test_impute(dataset: halograph.Dataset, tmp_path: Path) -> None:
    imputer = halograph.train(dataset, task="impute", window=8, hidden=8, epochs=1, progress=False, **CPU)
    imputer = pickle.loads(pickle.dumps(imputer))
    filled = imputer.impute(speeds(), output=tmp_path / "filled.csv", **CPU)
    assert_like_csv(filled, tmp_path / "filled.csv")
    wide = filled.pivot(index="time", columns="node", values="value")[IDS].to_numpy()
    given = speeds().to_numpy(np.float32)
    assert np.isfinite(wide).all() and (wide == given).sum() == given.size - 2
    scores = imputer.evaluate(speeds(), truth=speeds().fillna(50), **CPU)
    assert scores["count"] == 2 and list(scores.by_target.gaps) == ["truth"]
    with pytest.raises(ValueError, match="horizon is for forecasting, not for task='impute'"):
        halograph.train(dataset, task="impute", horizon=2)


def test_training_goes_on_from_a_model(model: halograph.Model, dataset: halograph.Dataset) -> None:
    later = halograph.train(dataset, from_=model, epochs=1, progress=False, **CPU)
    assert later.info["hidden"] == 8 and later.info["epochs"] == 1


TIMES = {
    "zone": speeds(zone="Europe/Berlin").index,
    "dateutil": speeds(zone="dateutil/America/New_York").index,
    "days in a zone": speeds(freq="D", zone="Asia/Tokyo").index,
    "utc": speeds(zone="UTC").index.as_unit("s"),
    "month ends": speeds(freq="ME").index.as_unit("ns"),
    "months": pd.period_range("2010-01", periods=120, freq="M"),
    "weeks": pd.period_range("2010-01-04", periods=120, freq="W"),
    "steps": pd.Index(range(500, 620), name="tick"),
}


@pytest.mark.parametrize("name", TIMES)
def test_times_come_back_as_they_were_given(name: str) -> None:
    frame = speeds().set_axis(TIMES[name])
    dataset = halograph.prepare(frame[:-3], edges=streets())
    model = halograph.train(dataset, **{**SMALL, "epochs": 1})
    for data in (dataset, frame[-20:-3]):
        times = pd.Index(model.forecast(data, **CPU).time.unique())
        assert times.dtype == frame.index.dtype and times.equals(frame.index[-3:])


@pytest.mark.parametrize("ids", [IDS, ["11", "7", "30", "4"], ["007", "7", "café", "a,b"]])
def test_ids_come_back_as_they_were_given(ids: list[Any]) -> None:
    names = dict(zip(IDS, ids))
    frame = long(speeds()).assign(station=lambda own: own.station.map(names))
    edges = list(zip(ids, ids[1:]))
    model = halograph.train(halograph.prepare(frame, node_column="station", edges=edges), **{**SMALL, "epochs": 1})
    assert set(model.forecast(frame, **CPU).node) == set(ids)
    assert list(halograph.prepare(speeds().rename(columns=names), edges=edges).nodes) == ids


def test_objects_pickle_and_describe_themselves(model: halograph.Model, dataset: halograph.Dataset) -> None:
    scores = model.evaluate(dataset, **CPU)
    copies = pickle.loads(pickle.dumps((model, dataset, scores)))
    assert [repr(own) for own in copies] == [repr(model), repr(dataset), repr(scores)]
    assert "gconv-gru" in repr(model) and "120 of 1h" in repr(dataset)
    assert_equal_frames(copies[0].forecast(copies[1], **CPU), model.forecast(dataset, **CPU))


def test_a_model_does_not_replace_a_dataset(model: halograph.Model, dataset: halograph.Dataset, tmp_path: Path) -> None:
    dataset.save(tmp_path / "data.h5")
    with pytest.raises(ValueError, match="dataset"):
        model.save(tmp_path / "data.h5")
    assert halograph.load_dataset(tmp_path / "data.h5").info == dataset.info


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_days_in_a_zone_take_their_own_times(zone: str) -> None:
    frame = speeds(freq="D", zone=zone)
    days = frame.index
    dataset = halograph.prepare(frame, edges=streets())
    model = halograph.train(dataset, **SMALL, split=[days[80], days[100].tz_convert("UTC")])
    assert model.evaluate(dataset, predictions=True, **CPU).predictions.origin.min() == days[100]
    expected = model.forecast(frame[:110], **CPU)
    for origin in (days[110], days[110].tz_convert("UTC")):
        assert_equal_frames(model.forecast(frame, origin=origin, **CPU), expected)
    assert_equal_frames(
        model.forecast(frame[:110].tz_convert("UTC"), **CPU).drop(columns="time"), expected.drop(columns="time")
    )


def test_no_two_columns_of_predictions_have_one_name(tmp_path: Path) -> None:
    frame = long(speeds()).dropna().assign(speed_true=lambda own: own["speed"] + 500)
    dataset = halograph.prepare(frame, node_column="station", edges=streets())
    model = halograph.train(dataset, **SMALL)
    kept = model.evaluate(dataset, predictions=True, **CPU).predictions
    model.evaluate(dataset, predictions=tmp_path / "all.csv", **CPU)
    assert list(kept.columns[4:]) == ["speed", "speed_true", "speed_true_value", "speed_true_true"]
    assert list(pd.read_csv(tmp_path / "all.csv").columns) == list(kept.columns)
    assert (kept["speed_true"] < 100).all() and (kept["speed_true_value"] > 400).all()
