"""Times `halograph prepare` beside pandas.read_csv, on METR-LA and on tables that it writes.

Usage: python scripts/time_prepare.py metr-la.csv adj_mx.npy [ROUNDS [DAYS]], with a Python that has pandas.
DAYS is the length of the table of 8,600 sensors, which takes 4 MB of disk a day.
The rounds are interleaved, and each figure is a median. pandas' times leave out its start and import.
If pyarrow is installed, pandas is timed with and without it, since it then reads text much faster.
"""

import datetime
import importlib.util
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HALOGRAPH = str(Path(__file__).resolve().parent.parent / "build" / "halograph")
START = datetime.datetime(2024, 1, 1)
FIVE_MINUTES = datetime.timedelta(minutes=5)
READ_CSV = """
import sys, time
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import pandas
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


def write_long(path: Path, edges: Path) -> None:
    """10 million rows: 1,000 nodes at 10,000 times."""
    draw = random.Random(0).choices
    values = [f"{value / 100:.2f}" for value in range(10_000)]
    edges.write_text("source,target\n" + "".join(f"s{node},s{node + 1}\n" for node in range(999)))
    with path.open("w") as out:
        out.write("time,node,value\n")
        for step in range(10_000):
            moment = str(START + step * FIVE_MINUTES)
            out.writelines(f"{moment},s{node},{value}\n" for node, value in enumerate(draw(values, k=1000)))


def write_events(dated: Path, unix: Path) -> None:
    """10 million events among 1,000 nodes over a year, with each way to write their times."""
    draw = random.Random(0).choices
    with dated.open("w") as first, unix.open("w") as second:
        for out in first, second:
            out.write("source,target,time\n")
        clocks = [str(datetime.timedelta(seconds=second)).zfill(8) for second in range(86_400)]
        for day in range(365):
            date = str((START + datetime.timedelta(days=day)).date())
            rows = list(zip(*(draw(range(1000), k=27_400) for _ in "ab"), sorted(draw(range(86_400), k=27_400))))
            first.writelines(f"{a},{b},{date} {clocks[at]}\n" for a, b, at in rows)
            second.writelines(f"{a},{b},{1_704_067_200 + 86_400 * day + at}\n" for a, b, at in rows)


def write_sensors(path: Path, days: int) -> None:
    """8,600 sensors every 15 minutes, without one hour."""
    draw = random.Random(0).choices
    values = [f"{value / 10:.1f}" for value in range(100, 800)]
    rows = [",".join(draw(values, k=8600)) for _ in range(101)]
    with path.open("w") as out:
        out.write("time," + ",".join(f"s{node}" for node in range(8600)) + "\n")
        for step in range(96 * days):
            if not 24 <= step < 28:
                out.write(f"{START + 3 * step * FIVE_MINUTES},{rows[step % 101]}\n")


def write_points(path: Path) -> None:
    draw = random.Random(0).uniform
    with path.open("w") as out:
        out.write("id,lat,lon\n")
        out.writelines(f"{node},{draw(30, 50):.6f},{draw(-120, -70):.6f}\n" for node in range(1_000_000))


def main() -> None:
    table, matrix = sys.argv[1:3]
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 5
    days = int(sys.argv[4]) if len(sys.argv) > 4 else 365
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long, edges, dated, unix, sensors, points = (folder / f"{index}.csv" for index in range(6))
        write_long(long, edges)
        write_events(dated, unix)
        write_sensors(sensors, days)
        write_points(points)
        prepare = [HALOGRAPH, "prepare", "-o", str(folder / "data.h5")]
        commands = {"halograph's start alone": [HALOGRAPH, "--version"]}
        for work, path, flags in [
            ("METR-LA", table, ["--missing-value", "0", "--adjacency", matrix, "--signals"]),
            ("a long table", long, ["--node-column", "node", "--edges", str(edges), "--signals"]),
            ("events with dates", dated, ["--step", "1h", "--events"]),
            ("events with Unix times", unix, ["--step", "1h", "--events"]),
        ]:
            read_csv = [sys.executable, "-c", READ_CSV, str(path)]
            commands[f"pandas.read_csv, {work}"] = [*read_csv, "pyarrow"]
            if importlib.util.find_spec("pyarrow"):
                commands[f"pandas.read_csv with pyarrow, {work}"] = read_csv
            commands[f"prepare, {work}"] = [*prepare, *flags, str(path)]
        commands[f"prepare, 8,600 sensors, {days} days"] = [*prepare, "--edges", str(edges), "--signals", str(sensors)]
        commands["prepare, a million points"] = [*prepare, "--coordinates", str(points)]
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
