#!/usr/bin/env python3
"""Time halograph beside its peers, and print the tables of docs/performance.md.

Run it with the Python that has the peers' libraries (see peers.py), on an otherwise idle GPU.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
WORKLOADS = ["county", "city", "state", "country", "ragged"]
LARGE = ["state", "country"]
# All but the last go through SequenceLoader. The peers' batches are on the device beforehand.
RAGGED = {
    "new_ms": "new graphs",
    "pulled_ms": "new graphs on demand",
    "in_order_ms": "repeated in order",
    "shuffled_ms": "repeated and shuffled",
    "step_ms": "the step alone",
}


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


class Tables:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.build: Path = arguments.build
        self.graphs: list[Path] = arguments.graphs
        self.datasets: list[Path] = arguments.datasets
        self.known: dict[tuple[str, ...], Any] = {}

    def ours(self, workload: object, *options: str, devices: str = "cuda:0") -> Any:
        key = ("--workload", str(workload), "--devices", devices, *options)
        if key not in self.known:
            self.known[key] = json.loads(output_of(self.build / "halograph-bench", *key))
        return self.known[key]

    @staticmethod
    def peers(*options: str) -> dict[tuple[str, str], Any]:
        lines = output_of(sys.executable, HERE / "peers.py", *options).splitlines()
        return {(result["workload"], result["peer"]): result for result in map(json.loads, lines)}

    def steps(self) -> None:
        peers = self.peers()

        def row(label: str, name: str, figure: str) -> list[str]:
            ours, tuned = self.ours(name), peers[name, "tuned"]
            times = [peers[name, peer].get("step_ms", float("nan")) for peer in ("tuned", "pgt")]
            return [
                label,
                f"{ours[figure]:.3g}",
                *(f"{time:.4g} ({time / ours[figure]:.2f} ×)" for time in times),
                f"{ours['peak_mib']:,} / {tuned['peak_mib']:,}",
                f"{ours['setup_ms'] / 1e3:.2g}",
            ]

        header = ["Workload", "halograph, ms", "tuned, ms", "pgt, ms", "Peak MiB, ours / tuned", "Our set-up, s"]
        rows = [row(f"`{name}`", name, "step_ms") for name in WORKLOADS if name != "ragged"]
        rows += [row(f"`ragged`, {label}", "ragged", figure) for figure, label in RAGGED.items()]
        print_table(header, rows)

    def options(self) -> None:
        def row(label: str, name: str, *options: str, devices: str = "cuda:0") -> list[str]:
            result = self.ours(name, *options, devices=devices)
            ratio = result["step_ms"] / self.ours(name)["step_ms"]
            return [f"`{name}`, {label}", f"{result['step_ms']:.4g}", f"{ratio:.3g}", f"{result['peak_mib']:,}"]

        rows = [row("bf16", name, "--precision", "bf16") for name in LARGE]
        rows.append(row("fp32", "state", "--precision", "fp32"))
        rows.append(row("4 shards on one GPU", "country", devices=",".join(["cuda:0"] * 4)))
        rows.append(row("batch 64, recomputed", "state", "--batch", "64", "--recompute"))
        print_table(["Run", "ms", "Time against the default", "Peak MiB a rank"], rows)

    def growth(self) -> None:
        def row(nodes: int) -> list[str]:
            result = self.ours("country", "--nodes", str(nodes), "--recompute")
            per_edge = 1e6 * result["step_ms"] / (8 * nodes)
            return [f"{nodes:,}", f"{result['step_ms']:.4g}", f"{per_edge:.3g}", f"{result['peak_mib']:,}"]

        print_table(["`country` nodes, recomputed", "ms", "ns an edge", "Peak MiB"], map(row, [10**5, 10**7]))

    def epochs(self) -> None:
        def row(source: object) -> list[str]:
            result = self.ours(source, "--epoch")
            epoch, steps = result["epoch_ms"], result["steps_ms"]
            return [f"`{result['workload']}`", f"{epoch:.4g}", f"{steps:.4g}", f"{epoch / steps:.2f}"]

        print_table(["Data", "Epoch, ms", "Its steps, ms", "Ratio"], map(row, [*self.datasets, "ragged"]))

    def sparse(self) -> None:
        report = output_of(self.build / "halograph-bench-sparse", "--benchmark_format=json", *self.graphs)
        times: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for result in json.loads(report)["benchmarks"]:
            graph, width, way = result["name"].split("/")[:3]
            times[graph, width][way] = result["real_time"]
        rows, ratios = [], []
        for (graph, width), ways in times.items():
            ours = ways.pop("halograph")
            ratios.append(min(ways.values()) / ours)
            rows.append([graph, width, f"{ours:.4g}", f"{min(ways.values()):.4g}", f"{ratios[-1]:.2f}"])
        rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
        print_table(["Graph", "Width", "halograph, µs", "cuSPARSE's best, µs", "Ratio"], rows)

    def cpu(self) -> None:
        names = WORKLOADS[:2]
        peers = self.peers("--device", "cpu", "--peers", "tuned", "--workloads", *names)

        def row(name: str) -> list[str]:
            ours, tuned = self.ours(name, devices="cpu")["step_ms"], peers[name, "tuned"]["step_ms"]
            return [f"`{name}`", f"{ours:.3g}", f"{tuned:.4g} ({tuned / ours:.1f} ×)"]

        print_table(["On the CPU", "halograph, ms", "tuned, ms"], map(row, names))


def main() -> None:
    parts = ["steps", "options", "growth", "epochs", "sparse", "cpu"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="where the programs are")
    parser.add_argument("--graphs", type=Path, nargs="*", default=[], help="edge lists for the sparse product")
    parser.add_argument("--datasets", type=Path, nargs="*", default=[], help="dataset files to time an epoch on")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    tables = Tables(arguments)
    for part in arguments.only:
        getattr(tables, part)()


if __name__ == "__main__":
    main()
