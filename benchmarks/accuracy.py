#!/usr/bin/env python3
"""Train the default model on public datasets, and print its test MAE beside the baselines'."""

import argparse
import json
import lzma
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from table import HERE, output_of, print_table

BASELINES = ["last_value", "seasonal_naive", "historical_average"]


def sources(data: Path, work: Path) -> dict[str, list[object]]:
    """What `halograph prepare` is given for each dataset."""
    joined = work / "metr-la.csv"
    joined.write_bytes(b"".join(lzma.decompress(part.read_bytes()) for part in sorted(data.glob("metr-la/*.csv.xz"))))
    bay = ["--distances", data / "pems-bay/distances_bay_2017.csv", "--drop-unknown-nodes"]
    weather = ["--time-column", "time_hour", "--node-column", "origin", "--value-columns", "temp", "--correlation", 2]
    flows = ["--node-column", "station", "--value-columns", "inflow", "--edges", data / "forecast/hangzhou-edges.csv"]

    def placed(signals: str, places: str) -> list[object]:
        return ["--signals", data / signals, "--coordinates", data / places]

    return {
        "metr-la": ["--signals", joined, "--adjacency", data / "metr-la/adj_mx.npy", "--missing-value", 0],
        "pems-bay-26": ["--signals", data / "pems-bay/pems-bay-26.csv.xz", *bay],
        "nyc-weather": ["--signals", data / "formats/nyc-weather.csv", *weather],
        **{name: ["--pgt", data / f"pgt/{name}.json"] for name in ["montevideo_bus", "chickenpox", "england_covid"]},
        "flu-states": ["--signals", data / "formats/state360.txt", "--adjacency", data / "formats/state-adj.txt"],
        "hangzhou": ["--signals", data / "forecast/hangzhou-flows.csv.xz", *flows],
        "melbourne": [
            *placed("forecast/melbourne-counts.csv.xz", "forecast/melbourne-sensors.csv"),
            "--missing-value=-1",
        ],
        "molene": placed("forecast/molene-temperature.csv.xz", "forecast/molene-stations.csv"),
        "beijing-air": placed("impute/pm25_ground.csv.xz", "impute/stations.csv"),
    }


def train_and_score(program: Path, dataset: Path, seed: int) -> Any:
    model = dataset.with_suffix(".model.h5")
    start = time.monotonic()
    output_of(program, "train", dataset, "--seed", seed, "-o", model)
    seconds = time.monotonic() - start
    return json.loads(output_of(program, "evaluate", model, dataset, "--json")) | {"seconds": seconds}


def row(name: str, runs: list[Any]) -> list[str]:
    baselines = runs[0]["baselines"]
    errors = [statistics.mean(run["mae"] for run in runs)]
    errors += [baselines[rule]["mae"] if rule in baselines else None for rule in BASELINES]
    best = min(error for error in errors if error is not None)
    cells = ["" if error is None else f"**{error:.4g}**" if error == best else f"{error:.4g}" for error in errors]
    each = ", ".join(f"{run['mae']:.4g}" for run in runs)
    return [name, str(len(runs[0]["by_horizon"])), *cells, each, f"{max(run['seconds'] for run in runs):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with metr-la/, pems-bay/, formats/, forecast/, impute/ and pgt/"
    )
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="where the programs are")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to leave the datasets in, as for trees.py")
    parser.add_argument("--only", nargs="+", help="names of datasets")
    arguments = parser.parse_args()
    program = arguments.build / "halograph"
    with tempfile.TemporaryDirectory() as folder:

        def measure(name: str, options: list[object]) -> list[str]:
            dataset = (arguments.keep or Path(folder)) / f"{name}.h5"
            output_of(program, "prepare", *options, "-o", dataset)
            return row(name, [train_and_score(program, dataset, seed) for seed in range(arguments.seeds)])

        everything = sources(arguments.data, Path(folder))
        rules = [rule.replace("_", " ").capitalize() for rule in BASELINES]
        print_table(
            ["Data", "Horizon", "Default model", *rules, "Each seed", "Longest training, s"],
            (measure(name, everything[name]) for name in arguments.only or everything),
        )


if __name__ == "__main__":
    main()
