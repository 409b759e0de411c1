"""A Forecaster gives what the model does on the same rows."""

import pickle
import unicodedata
from pathlib import Path
from typing import Any

import halograph
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import CPU, IDS, SMALL, assert_equal_frames, long, speeds, streets

pytestmark = pytest.mark.filterwarnings("ignore::halograph.DataWarning")


def trained(frame: pd.DataFrame, **options: Any) -> halograph.Model:
    return halograph.train(halograph.prepare(frame, **{"edges": streets(), **options}), **{**SMALL, "epochs": 1})


def assert_streams(model: halograph.Model, frame: pd.DataFrame, steps: Any = None) -> halograph.Forecaster:
    forecaster = halograph.Forecaster(model, device="cpu")
    for time, readings in steps or frame.iterrows():
        forecaster.push(time, readings)
    assert_equal_frames(forecaster.forecast(), model.forecast(frame, **CPU), check_dtype=False, rtol=1e-4)
    return forecaster


def test_a_forecaster_gives_the_models_forecast(on: str, model: halograph.Model) -> None:
    frame = speeds()
    forecaster = halograph.Forecaster(model, device=on, precision="fp32")
    assert not forecaster.ready and forecaster.next_time is None
    for step, (time, row) in enumerate(frame.iterrows()):
        forecaster.push(time, [row, row[::-1].to_dict(), row.to_numpy()][step % 3])
        if step == 117:
            forecaster = pickle.loads(pickle.dumps(forecaster))
    with pytest.raises(ValueError, match="'99'"):
        forecaster.push(forecaster.next_time, {99: 1.0})
    assert forecaster.ready and forecaster.next_time == frame.index[-1] + pd.Timedelta("1h")
    expected = model.forecast(frame, steps=4, **CPU)
    assert_equal_frames(forecaster.forecast(4), expected, check_dtype=False, rtol=1e-4)


def test_a_forecaster_takes_covariates() -> None:
    weather = pd.DataFrame({"rain": np.arange(123) % 5, "sky": ["dull", "clear", "dull"] * 41}, speeds(123).index)
    model = halograph.train(halograph.prepare(speeds(), edges=streets(), covariates=weather), **SMALL, known="rain")
    forecaster = halograph.Forecaster(model, device="cpu")
    for time, row in weather.iterrows():
        forecaster.set_covariates(time, row)
    for time, row in speeds().iterrows():
        forecaster.push(time, row, streets())
    expected = model.forecast(speeds(), covariates=weather, **CPU)
    assert_equal_frames(forecaster.forecast(), expected, check_dtype=False, rtol=1e-4)


def test_a_forecaster_takes_a_new_nodes_features() -> None:
    frame = speeds()
    kinds = pd.DataFrame({"node": [*frame.columns, 99], "lanes": np.arange(frame.shape[1] + 1.0)})
    model = halograph.train(halograph.prepare(frame, edges=streets(), node_features=kinds[:-1]), **SMALL)
    frame[99] = frame.iloc[:, 0]
    forecaster = halograph.Forecaster(model, device="cpu", node_ids=frame.columns, edges=streets(), node_features=kinds)
    for time, row in frame.iterrows():
        forecaster.push(time, row)
    expected = model.forecast(halograph.prepare(frame, edges=streets(), node_features=kinds), **CPU)
    assert_equal_frames(forecaster.forecast(), expected, check_dtype=False, rtol=1e-4)
    with pytest.raises(ValueError, match="one row for each node"):
        halograph.Forecaster(model, node_ids=frame.columns, node_features=kinds[1:])


def test_days_keep_their_zone_after_a_model_is_saved(tmp_path: Path) -> None:
    frame = speeds(freq="D").tz_localize("Europe/Berlin")
    trained(frame).save(tmp_path / "model.h5")
    assert_streams(halograph.load_model(tmp_path / "model.h5"), frame)


def test_the_code_for_no_reading_applies() -> None:
    frame = speeds().fillna(-1)
    frame.iloc[-2, 0] = -1
    assert_streams(trained(frame, missing_value=-1), frame)


@pytest.mark.parametrize("step", ["h", "15min"])
def test_times_that_end_their_hours(step: str) -> None:
    frame = speeds(freq=step)
    forecaster = assert_streams(trained(frame, hour_ending=True), frame)
    assert forecaster.next_time == speeds(121, step).index[-1]


@pytest.mark.parametrize("hour_ending", [False, True])
@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-25"])
def test_wall_times_through_a_change_of_the_clocks(start: str, hour_ending: bool) -> None:
    frame = speeds(zone="Europe/Berlin", start=start).tz_localize(None)
    frame.index += pd.Timedelta(hours=int(hour_ending))
    assert_streams(trained(frame, time_zone="Europe/Berlin", hour_ending=hour_ending), frame)


def test_days_in_a_zone() -> None:
    frame = speeds(freq="D", zone="Europe/Berlin")
    forecaster = assert_streams(trained(frame), frame)
    forecaster.push(forecaster.next_time.tz_convert("UTC"), frame.iloc[0])
    assert forecaster.next_time == speeds(122, "D", "Europe/Berlin").index[-1]


@pytest.mark.parametrize("ids", [[" a", "b ", unicodedata.normalize("NFD", "café"), "d e"], [11.0, 7.0, 30.0, 4.0]])
def test_ids_are_read_as_in_a_table(ids: list[Any]) -> None:
    frame = speeds().set_axis(ids, axis=1)
    assert list(assert_streams(trained(frame, edges=list(zip(ids, ids[1:]))), frame).nodes) == ids


def test_columns_go_by_their_names(model: halograph.Model) -> None:
    pl = pytest.importorskip("polars")
    frame = long(speeds()).assign(flow=lambda own: 3000 / own.speed)
    two = trained(frame, node_column="station")
    steps = [(time, rows[["flow", "speed", "station", "when"]]) for time, rows in frame.groupby("when")]
    for kind in (pl.from_pandas, pa.Table.from_pandas, lambda rows: rows):
        assert_streams(two, frame, [(time, kind(rows[::-1].reset_index(drop=True))) for time, rows in steps])
    by_order = [(time, pl.from_pandas(rows.sort_values("station")[["flow", "speed"]])) for time, rows in steps]
    assert_streams(two, frame, by_order)
    wide = pl.from_pandas(speeds()[IDS[::-1]].rename(columns=str).reset_index())
    assert_streams(model, speeds(), [(wide["when"][row], wide[row]) for row in range(len(wide))])
    with pytest.raises(ValueError, match="'volume', which is none of"):
        halograph.Forecaster(two, device="cpu").push("2024-01-01", by_order[0][1].rename({"flow": "volume"}))


@pytest.mark.filterwarnings("ignore::halograph.DataWarning")
def test_a_step_may_have_the_levels_of_the_training_frame() -> None:
    hours = pd.date_range("2024-03-01", periods=60, freq="h", name="time")
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), hours, pd.Index([7, 3], name="station"))
    rows = wide.stack().to_frame("a").assign(b=lambda frame: 2 * frame["a"])
    columns = rows.unstack("station")
    for frame, steps in (
        (rows, rows.groupby("time")),
        (columns, columns.iterrows()),
        (columns, ((time, columns.loc[[time]]) for time in hours)),
    ):
        dataset = halograph.prepare(frame, edges=[(7, 3)], node_column="station")
        model = halograph.train(dataset, model="gconv-gru", epochs=1, hidden=4, window=4, horizon=1, progress=False)
        live = halograph.Forecaster(model)
        for time, readings in steps:
            live.push(time, readings)
        np.testing.assert_allclose(live.forecast()[["a", "b"]], model.forecast(frame)[["a", "b"]], 1e-5, 1e-6, False)
    with pytest.raises(ValueError, match="another time"):
        halograph.Forecaster(model).push(hours[0], columns.iloc[[50]])
