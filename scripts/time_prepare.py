"""Times `halograph prepare` on METR-LA beside pandas.read_csv, on ten times that file, and on a million points.

Usage: python scripts/time_prepare.py metr-la.csv adj_mx.npy [ROUNDS], with a Python that has pandas.
The rounds are interleaved, and each figure is a median. pandas' times leave out its start and import.
"""

import datetime
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HALOGRAPH = str(Path(__file__).resolve().parent.parent / "build" / "halograph")
READ_CSV = """
import sys, time, pandas
wall, cpu = time.perf_counter(), time.process_time()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def measure(command: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status != 0:
        sys.exit(output)
    if READ_CSV in command:
        wall, cpu = map(float, output.split())
    return wall, cpu, usage.ru_maxrss / 1024


def write_tenfold(source: str, path: Path) -> None:
    moment = datetime.datetime(2012, 3, 1)
    with path.open("w") as out:
        for copy in range(10):
            with open(source) as rows:
                header = next(rows)
                out.write("" if copy else header)
                for row in rows:
                    out.write(f"{moment}{row[row.index(',') :]}")
                    moment += datetime.timedelta(minutes=5)


def write_points(path: Path) -> None:
    draw = random.Random(0).uniform
    with path.open("w") as out:
        out.write("id,lat,lon\n")
        out.writelines(f"{node},{draw(30, 50):.6f},{draw(-120, -70):.6f}\n" for node in range(1_000_000))


def main() -> None:
    table, matrix = sys.argv[1:3]
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 5
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tenfold(table, folder / "tenfold.csv")
        write_points(folder / "points.csv")
        prepare = [HALOGRAPH, "prepare", "-o", str(folder / "data.h5")]
        signals = [*prepare, "--missing-value", "0", "--adjacency", matrix, "--signals"]
        commands = {
            "pandas.read_csv": [sys.executable, "-c", READ_CSV, table],
            "prepare": [*signals, table],
            "prepare, ten times the rows": [*signals, str(folder / "tenfold.csv")],
            "prepare, a million points": [*prepare, "--coordinates", str(folder / "points.csv")],
        }
        results: dict[str, list[tuple[float, float, float]]] = {work: [] for work in commands}
        for _ in range(rounds):
            for work, command in commands.items():
                results[work].append(measure(command))
                # Otherwise the next command would pay for deleting this one's output.
                (folder / "data.h5").unlink(missing_ok=True)
    print("| Work | Wall, s | CPU, s | Peak, MiB |\n|---|---|---|---|")
    for work, runs in results.items():
        wall, cpu, peak = map(statistics.median, zip(*runs))
        print(f"| {work} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
