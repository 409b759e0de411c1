"""Times the Python package beside the command: `prepare` on frames and on their CSV files, and `train`.

It needs the package. The rounds are interleaved, and each figure is a median. Both sides write their file.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from time_prepare import HALOGRAPH, measure, write_long

# It prints the seconds of the call alone, and then those of the imports before it.
PROGRAM = """
import time, warnings
wall, cpu = time.perf_counter(), time.process_time()
import pandas, halograph
halograph.train
imports = time.perf_counter() - wall, time.process_time() - cpu
warnings.simplefilter("ignore")
{}
wall, cpu = time.perf_counter(), time.process_time()
halograph.{}
open({!r}, "w").write("%f %f %f %f" % (time.perf_counter() - wall, time.process_time() - cpu, *imports))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="metr-la.csv")
    parser.add_argument("matrix", help="adj_mx.npy")
    parser.add_argument("rounds", type=int, nargs="?", default=5)
    parser.add_argument("flags", nargs="*", help="for train, such as epochs=2")
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    table, matrix = arguments.table, arguments.matrix
    flags = [word.split("=") for word in arguments.flags]
    options = "".join(f", {name}={value if value.isdigit() else repr(value)}" for name, value in flags)
    with tempfile.TemporaryDirectory() as name:
        long, edges, data, out, times = (f"{name}/{file}" for file in ("long.csv", "e.csv", "d.h5", "out.h5", "times"))
        wide = ["prepare", "--signals", table, "--adjacency", matrix, "--missing-value", "0"]
        measure([HALOGRAPH, *wide, "-o", data])
        work = {
            "prepare, METR-LA": (
                wide,
                f"frame = pandas.read_csv({table!r}, index_col=0, parse_dates=True)",
                f"prepare(frame, adjacency={matrix!r}, missing_value=0, output={out!r})",
            ),
            "prepare, a long table": (
                ["prepare", "--signals", long, "--node-column", "node", "--edges", edges],
                f"frame = pandas.read_csv({long!r}, parse_dates=['time'])",
                f"prepare(frame, node_column='node', edges={edges!r}, output={out!r})",
            ),
            "train, METR-LA": (
                ["train", data, *(f"--{name.replace('_', '-')}={value}" for name, value in flags)],
                "",
                f"train({data!r}, output={out!r}{options})",
            ),
        }
        if arguments.train_only:
            work = {"train, METR-LA": work["train, METR-LA"]}
        else:
            write_long(Path(long), Path(edges))
        print("| Work | Command: wall, s | CPU, s | Python's call: wall, s | CPU, s | Its imports: wall, s | CPU, s |")
        print("|---" * 7 + "|")
        for label, (words, before, call) in work.items():
            runs = []
            for _ in range(arguments.rounds):
                own = measure([HALOGRAPH, *words, "-o", out])[:2]
                Path(out).unlink()
                measure([sys.executable, "-c", PROGRAM.format(before, call, times)])
                Path(out).unlink()
                runs.append([*own, *map(float, Path(times).read_text().split())])
            print(
                f"| {label} | " + " | ".join(f"{statistics.median(own):.2f}" for own in zip(*runs)) + " |", flush=True
            )


if __name__ == "__main__":
    main()
