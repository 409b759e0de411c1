"""A frame gives the dataset that its CSV does."""

import ast
import datetime
import io
import re
import types
from pathlib import Path
from typing import Any

import halograph
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from samples import IDS, assert_equal_frames, command, contents, long, speeds, streets

pytestmark = pytest.mark.filterwarnings("ignore::halograph.DataWarning")
BERLIN = "Europe/Berlin"
LONG: dict[str, Any] = {"edges": streets(), "node_column": "station"}


def assert_same(first: halograph.Dataset, second: halograph.Dataset, folder: Path, layouts: bool = True) -> None:
    both = []
    for dataset in (first, second):
        dataset.save(folder / "saved.h5")
        both.append({k: v for k, v in contents(folder / "saved.h5").items() if layouts or not k.startswith("table")})
    assert len(both[0]) > 10
    np.testing.assert_equal(*both)


def trips() -> pd.DataFrame:
    random = np.random.default_rng(1)
    starts = pd.Timestamp("2024-05-01") + pd.to_timedelta(np.sort(random.integers(0, 86400, 400)), unit="s")
    ends = {"source": random.choice(IDS, 400), "target": random.choice(IDS, 400)}
    return pd.DataFrame({"started_at": starts, "ended_at": starts + pd.Timedelta("13min"), **ends})


def with_blank_row() -> pd.DataFrame:
    frame = long(speeds()).astype({"station": "Int64", "speed": "Float64"})
    frame.iloc[70] = None
    return frame


def two_parts() -> pd.DataFrame:
    frame = long(speeds())
    frame = frame.assign(day=frame.when.dt.normalize(), hour=frame.when.dt.hour, town="a b, c")
    return frame.drop(columns="when")


PLACES = pd.DataFrame({"id": IDS, "lat": [52.5, 52.6, 52.4, 52.3], "lon": [13.3, 13.4, 13.6, 13.1]})
CASES: dict[str, dict[str, Any]] = {
    "wide": {"signals": speeds(), "edges": streets()},
    "time in a column": {"signals": speeds().reset_index(), "edges": streets()},
    "no times": {
        "signals": speeds().reset_index(drop=True).add_prefix("n"),
        "correlation": 1,
        "start": "2024-01-01",
        "step": "1h",
    },
    "very wide": {
        "signals": pd.concat([speeds(10).add_prefix(f"{k}/") for k in range(260)], axis=1),
        "edges": pd.DataFrame({"source": ["0/11"], "target": ["9/7"]}),
    },
    "floats": {"signals": speeds().astype("float32"), "edges": streets()},
    "doubles": {"signals": speeds() + 4e9, "edges": streets()},
    "objects": {"signals": speeds().astype(object).where(speeds().notna(), None), "edges": streets()},
    "text": {"signals": long(speeds()).astype(str), **LONG},
    "days": {"signals": speeds(freq="D"), "edges": streets(), "undirected": True},
    "spring": {"signals": speeds(zone=BERLIN), "edges": streets(), "time_zone": BERLIN},
    "autumn": {"signals": long(speeds(zone=BERLIN, start="2024-10-25")), **LONG, "time_zone": BERLIN},
    "days in a zone": {"signals": speeds(freq="D", zone=BERLIN), "edges": streets(), "time_zone": BERLIN},
    "an offset": {"signals": speeds(zone="+05:30"), "edges": streets(), "time_zone": "+05:30"},
    "long and shuffled": {"signals": long(speeds()).sample(frac=0.9, random_state=0), **LONG},
    "categories": {"signals": long(speeds()).astype({"station": "category", "when": "category"}), **LONG},
    "nullable": {"signals": with_blank_row(), **LONG},
    "arrow": {"signals": long(speeds()).convert_dtypes(dtype_backend="pyarrow"), **LONG},
    "a code for none": {"signals": speeds().fillna(-1), "edges": streets(), "missing_value": [-1, 0]},
    "sums": {"signals": long(speeds()), **LONG, "step": "6h", "combine": "sum", "absent": "zero"},
    "a text column": {"signals": long(speeds()).assign(state="fine", open=True), **LONG},
    "parts": {"signals": two_parts(), "correlation": 2, "node_column": "town,station", "time_column": "day,hour"},
    "times across": {"signals": speeds(freq="D").T.rename_axis("id"), "edges": streets()},
    "sequences": {
        "signals": pd.concat([long(speeds(20)).assign(run=run) for run in (3, 1)], ignore_index=True),
        **LONG,
        "sequence_column": "run",
    },
    "changing graph": {
        "signals": speeds(12),
        "edges": streets().merge(speeds(12).index.to_frame(name="time"), how="cross").iloc[3:],
    },
    "coordinates": {"signals": speeds(), "coordinates": PLACES.set_index("id"), "neighbours": 2},
    "matrix": {"signals": speeds(), "adjacency": pd.DataFrame(np.eye(4, k=1), IDS[::-1], IDS[::-1])},
    "distances": {"signals": speeds(), "distances": streets().rename(columns={"weight": "km"})},
    "features": {
        "signals": speeds(),
        "edges": streets().assign(road=["lane", "ring", "lane"]),
        "edge_features": ["road"],
        "node_features": PLACES.assign(kind=pd.Categorical(["x", None, "y", "x"])),
        "covariates": speeds()[[11]].set_axis(["rain"], axis=1).assign(holiday=np.arange(120) < 24),
    },
    "a file's own options": {
        "signals": speeds(),
        "edges": streets(),
        "covariates": pd.DataFrame({"at": speeds().index.strftime("%H o %d %m %Y"), "rain": range(120)}),
        "read_as": {"covariates": {"time_format": "%H o %d %m %Y"}},
    },
    "trips": {"trips": trips(), "step": "1h"},
    "events": {"events": trips().drop(columns="ended_at").rename(columns={"started_at": "time"}), "step": "2h"},
}


@pytest.mark.parametrize("name", CASES)
def test_a_frame_gives_the_dataset_of_its_csv(name: str, tmp_path: Path) -> None:
    files = dict(CASES[name])
    for option, frame in CASES[name].items():
        if isinstance(frame, pd.DataFrame):
            files[option] = tmp_path / f"{option}.csv"
            frame.to_csv(files[option], index=frame.index.name is not None or option == "adjacency")
    # A frame brings its own zone, and needs no word on its header.
    frames = {option: value for option, value in CASES[name].items() if option != "time_zone"}
    assert_same(halograph.prepare(**frames), halograph.prepare(**files), tmp_path)


def test_the_command_makes_the_same_dataset(dataset: halograph.Dataset, tmp_path: Path) -> None:
    speeds().to_csv(tmp_path / "s.csv")
    streets().to_csv(tmp_path / "e.csv", index=False)
    command("prepare", "--signals", tmp_path / "s.csv", "--edges", tmp_path / "e.csv", "-o", tmp_path / "d.h5")
    assert_same(dataset, halograph.load_dataset(tmp_path / "d.h5"), tmp_path)


def test_the_readings_and_edges_come_back(dataset: halograph.Dataset) -> None:
    wide = dataset.to_frame().pivot(index="time", columns="node", values="value")[IDS]
    np.testing.assert_array_equal(wide.to_numpy(), speeds().to_numpy(np.float32))
    assert wide.index.equals(speeds().index)
    assert_equal_frames(dataset.edges(), streets())


@pytest.mark.parametrize("zone", [None, BERLIN])
def test_other_forms_of_a_long_frame(zone: str | None, tmp_path: Path) -> None:
    frame = long(speeds(zone=zone)).assign(flow=lambda own: own.speed * 2)
    wide = frame.pivot(index="when", columns="station", values=["speed", "flow"])[
        [(feature, node) for feature in ("speed", "flow") for node in IDS]
    ]
    expected = halograph.prepare(frame, **LONG)
    polars = pl.from_pandas(frame)
    for form in (polars, polars.lazy(), polars.cast({"station": pl.String}), pa.table(frame), dict(frame)):
        assert_same(halograph.prepare(form, **{**LONG, "edges": pl.from_pandas(streets())}), expected, tmp_path)
    for form in (
        frame.set_index(["when", "station"]),
        frame.set_index(["station", "when"]),
        wide,
        wide.swaplevel(axis=1),
    ):
        assert_same(halograph.prepare(form, edges=streets()), expected, tmp_path)


def test_levels_without_names_are_refused() -> None:
    with pytest.raises(ValueError, match="node_column"):
        halograph.prepare(pd.concat({"a": speeds(), "b": speeds()}, axis=1), edges=streets())


def test_arrays_and_open_files(dataset: halograph.Dataset, tmp_path: Path) -> None:
    values = speeds().to_numpy()
    timing: dict[str, Any] = {"start": datetime.date(2024, 3, 28), "step": pd.Timedelta("1h"), "node_ids": IDS}
    matrix = np.diag([1.0, 0.5, 2.0], k=1)
    for signals, graph in (
        (values, {"adjacency": matrix}),
        (np.asfortranarray(values)[:, :, None], {"adjacency": scipy.sparse.csr_array(matrix)}),
        (np.ma.masked_invalid(values), {"edges": list(streets().itertuples(index=False))}),
        (values.astype(">f8"), {"edges": io.StringIO(streets().to_csv(index=False))}),
    ):
        made = halograph.prepare(signals, **graph, **timing)
        assert_same(made, dataset, tmp_path, layouts=False)
        assert list(made.nodes) == IDS


def test_arrays_beside_the_signals_go_by_position() -> None:
    made = halograph.prepare(
        speeds(),
        coordinates=PLACES[["lat", "lon"]].to_numpy(),
        axes="lat-lon",
        node_features=np.arange(8.0).reshape(4, 2),
        covariates=np.arange(120.0),
    )
    named = halograph.prepare(speeds(), coordinates=PLACES)
    assert_equal_frames(made.edges(), named.edges())
    assert (len(made.info["node_features"]), len(made.info["covariates"])) == (2, 1)


@pytest.mark.parametrize("ids", [[2, 0, 3, 1], [0, 1, 2, 3], [1, 2, 3, 4], IDS])
def test_the_labels_from_zero_are_ids_if_the_nodes_have_them(ids: list[int], tmp_path: Path) -> None:
    frame = speeds().set_axis(ids, axis=1)
    frame.to_csv(tmp_path / "speeds.csv")
    labels = sorted(ids) if max(ids) == 3 else ids
    texts = [str(label) for label in labels]
    gaps = np.abs(np.subtract.outer(*[np.array([0.0, 1, 3, 9])] * 2))
    places = PLACES[["lat", "lon"]].assign(height=[31.5, 12, 8, 40])
    for option, table in (("adjacency", np.diag([1, 0.5, 2], k=1)), ("distances", gaps), ("coordinates", places)):
        plain = pd.DataFrame(table)
        named = plain.assign(id=labels) if option == "coordinates" else pd.DataFrame(table, texts, texts)
        more: dict[str, Any] = {"neighbours": 1} if option == "coordinates" else {}
        expected = halograph.prepare(frame, **{option: named}, **more).edges()
        for signals in (frame, tmp_path / "speeds.csv"):
            assert_equal_frames(halograph.prepare(signals, **{option: plain}, **more).edges(), expected)


def test_an_index_is_never_a_feature() -> None:
    features = pd.DataFrame({"slope": [0.1, 0.2, 0.3, 0.4]}, pd.Index([900, 901, 902, 903], name="detector"))
    assert len(halograph.prepare(np.eye(4), correlation=1, node_features=features).info["node_features"]) == 1
    with pytest.raises(ValueError, match="no row is for one of the nodes"):
        halograph.prepare(speeds(), correlation=1, node_features=features)


def test_a_matrix_of_booleans() -> None:
    edges = halograph.prepare(speeds(), adjacency=pd.DataFrame(np.eye(4, k=1) > 0)).edges()
    assert_equal_frames(edges, streets().assign(weight=1.0))


def test_arrays_have_no_labels() -> None:
    frame = speeds().set_axis([2, 0, 3, 1], axis=1)
    assert list(halograph.prepare(frame, adjacency=np.eye(4, k=1)).edges().sort_values("source").target) == [3, 0, 1]
    points = PLACES[["lat", "lon"]]
    placed = halograph.prepare(frame, coordinates=points.to_numpy(), axes="lat-lon", neighbours=1)
    named = halograph.prepare(frame, coordinates=points.assign(id=frame.columns), neighbours=1)
    assert_equal_frames(placed.edges(), named.edges())


@pytest.mark.parametrize("first", [[0.5, 7.25, 3, 2], [1, 2, 4, 3], [1, 2, 3, 2], [250, 80, 95, 600], list("abca")])
def test_node_features_without_ids_keep_every_column(first: list[Any], tmp_path: Path) -> None:
    features = pd.DataFrame({"size": first, "slope": [0.1, 0.2, 0.3, 0.4]})
    for signals, ids in ((speeds().to_numpy(), range(4)), (speeds(), IDS)):
        tables = features, features.assign(id=ids)[::-1], features.assign(detector=ids)[::-1].reset_index(drop=True)
        plain, *named = (halograph.prepare(signals, correlation=1, node_features=table) for table in tables)
        assert len(plain.info["node_features"]) == 2
        for other in named:
            assert_same(plain, other, tmp_path)


@pytest.mark.parametrize(("step", "start"), [("1h", "2024-03-28"), ("1h", "2024-10-25"), ("1D", "2024-03-28")])
def test_a_start_keeps_its_zone(step: str, start: str) -> None:
    frame = speeds(freq=step, zone=BERLIN, start=start).fillna(50)
    expected = halograph.prepare(frame, edges=streets()).to_frame()
    options: dict[str, Any] = {"step": step, "node_ids": IDS, "edges": streets()}
    made = halograph.prepare(frame.to_numpy(), start=frame.index[0], **options)
    assert_equal_frames(made.to_frame(), expected)
    made = halograph.prepare(frame.to_numpy(), start=start, time_zone=BERLIN, **options)
    assert list(made.to_frame().time.dt.tz_localize(None)) == list(expected.time.dt.tz_localize(None))


@pytest.mark.parametrize("kind", ["int8", "uint8", "int32", "int64", "uint64"])
def test_arrows_integers_with_nulls(kind: str, tmp_path: Path) -> None:
    counts = speeds().round().reset_index().rename(columns=str)
    expected = halograph.prepare(counts, edges=streets())
    frame = counts.astype({str(node): f"{kind}[pyarrow]" for node in IDS})
    for form in (frame, pa.table(frame).replace_schema_metadata()):
        assert_same(halograph.prepare(form, edges=streets()), expected, tmp_path)


def test_whole_floats_are_the_same_ids(dataset: halograph.Dataset, tmp_path: Path) -> None:
    floats = [float(node) for node in IDS]
    for signals, options in (
        (speeds().set_axis(floats, axis=1), {"edges": streets()}),
        (speeds(), {"edges": streets().astype(float)}),
        (speeds(), {"edges": streets().to_numpy()}),
        (speeds(), {"adjacency": pd.DataFrame(np.diag([1, 0.5, 2], k=1), floats, floats)}),
    ):
        assert_same(halograph.prepare(signals, **options), dataset, tmp_path)
    assert list(halograph.prepare(np.eye(4), node_ids=np.array(floats), edges=streets()).nodes) == IDS
    expected = halograph.prepare(long(speeds()), **LONG)
    frame = long(speeds()).astype({"station": float})
    for form in (frame, frame.astype({"station": "category"}), frame.set_index(["when", "station"])):
        assert_same(halograph.prepare(form, **LONG), expected, tmp_path)


def test_a_row_without_readings_is_a_step() -> None:
    frame = pd.DataFrame({"a": [np.nan, 1, np.nan, 3], "b": [np.nan, 2, np.nan, 5]})
    assert halograph.prepare(frame, edges=[("a", "b")]).to_frame().time.tolist() == [1, 1, 3, 3]


def test_pgt_signals() -> None:
    series, lags = speeds(40).fillna(0).to_numpy(np.float32), 4
    index = np.array([[0, 1, 2, 3], [1, 2, 3, 0]])
    features = [series[step : step + lags].T for step in range(40 - lags)]
    static = types.SimpleNamespace(edge_index=index, edge_weight=None, features=features, targets=list(series[lags:]))
    ahead = [series[step : step + 3].T for step in range(lags, 38)]
    windows = types.SimpleNamespace(**{**vars(static), "features": features[:-2], "targets": ahead})
    for signal in (static, windows):
        made = halograph.prepare(signal)
        np.testing.assert_array_equal(made.to_frame().value, series.reshape(-1))
        assert sorted(zip(made.edges().source, made.edges().target)) == list(zip(*index))

    indices = [index[:, : 1 + step % 4] for step in range(40 - lags)]
    weights = [np.full(own.shape[1], 2.0) for own in indices]
    changing = types.SimpleNamespace(
        edge_indices=indices, edge_weights=weights, features=features, targets=static.targets
    )
    made = halograph.prepare(changing)
    np.testing.assert_array_equal(made.to_frame().value, series[lags:].reshape(-1))
    assert made.edges().groupby("time").weight.sum().tolist() == [own.sum() for own in weights]


def test_an_item_of_a_list_is_one_name() -> None:
    frame = speeds().iloc[:, :3].set_axis(["x, y", "x", "y"], axis=1)
    assert list(halograph.prepare(frame, correlation=1, value_columns=["x, y", "y"]).nodes) == ["x, y", "y"]
    assert list(halograph.prepare(frame, correlation=1, ignore_nodes=["x, y"]).nodes) == ["x", "y"]


def test_days_are_labelled_in_the_zone_that_they_were_counted_in() -> None:
    hours = pd.date_range("2024-03-01 05:00", periods=24 * 60, freq="h", tz="UTC", name="time")
    frame = pd.DataFrame({"a": np.arange(len(hours)), "b": 1.0}, index=hours)
    dataset = halograph.prepare(frame, edges=[("a", "b")], time_zone="America/New_York", step="1d")
    days = frame["a"].tz_convert("America/New_York").resample("D").mean()
    assert dataset.to_frame().query("node == 'a'").set_index("time")["value"].to_dict() == days.to_dict()
    model = halograph.train(dataset, epochs=1, hidden=4, window=4, horizon=1, progress=False)
    assert model.forecast(frame)["time"][0] == days.index[-1] + pd.Timedelta(days=1)
    with pytest.raises(ValueError, match="1mo or 1ms"):
        halograph.prepare(frame, edges=[("a", "b")], step="MS")


def test_an_array_for_a_model_follows_the_order_of_its_nodes() -> None:
    frame = speeds().iloc[:, :3].set_axis([2, 0, 1], axis=1).reset_index(drop=True) + [0, 100, 200]
    model = halograph.train(halograph.prepare(frame, edges=[(2, 0)]), epochs=1, hidden=4, window=4, progress=False)
    assert (model.forecast(frame.to_numpy())["value"] == model.forecast(frame)["value"]).all()


def test_a_frequency_is_a_step() -> None:
    for freq in ("15min", "D", "W", "MS", "QE", "YS"):
        times = pd.date_range("2001-01-01", periods=9, freq=freq)
        dataset = halograph.prepare(np.eye(9)[:, :2], edges=[(0, 1)], start=times[0], step=times.freq)
        assert list(dataset.to_frame()["time"].unique()) == list(times)


def test_the_advice_for_an_index_of_durations_works() -> None:
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": [4.0, 5, 6]}, pd.to_timedelta([0, 1, 3], "min"))
    with pytest.raises(ValueError, match="durations"):
        halograph.prepare(frame, edges=[("a", "b")])
    with pytest.warns(halograph.DataWarning, match="no row"):
        halograph.prepare(frame.set_axis(frame.index + pd.Timestamp(0)), edges=[("a", "b")])


def test_the_advice_for_one_file_is_python() -> None:
    frame = speeds()
    options = dict(correlation=1, covariates=frame.iloc[:, :1].set_axis(["rain"], axis=1), hour_ending=True)
    with pytest.raises(ValueError) as refusal:
        halograph.prepare(frame, **options)
    ways = re.findall(r"read_as=(\{.*?\}\})", str(refusal.value))
    assert [ast.literal_eval(way) for way in ways] == [
        {"covariates": {f"hour_{end}ing": True}} for end in ("end", "start")
    ]
    halograph.prepare(frame, **options, read_as=ast.literal_eval(ways[0]))
    with pytest.warns(halograph.DataWarning, match="1 step.* no row of covariates"):
        halograph.prepare(frame, **options, read_as=ast.literal_eval(ways[1]))


def test_a_model_reads_the_frames_that_it_gives() -> None:
    wide = speeds()
    travel = long(wide).rename(columns={"speed": "time"})
    for frame, options in ((wide, {}), (travel, dict(node_column="station", time_column="when"))):
        dataset = halograph.prepare(frame, correlation=1, **options)
        model = halograph.train(dataset, model="dcrnn", epochs=1, hidden=4, window=4, progress=False)
        assert_equal_frames(model.forecast(dataset.to_frame()), model.forecast(frame))
    assert list(dataset.to_frame().columns) == ["time", "node", "time_value"]
