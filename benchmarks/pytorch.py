#!/usr/bin/env python3
"""Time halograph.torch against the PyTorch peers.

  --workloads   peers.py's training step, with whole sequences through halograph.torch, against `tuned`
  --chickenpox  a program written for PGT, with PGT's GConvGRU and with ours, given PGT's chickenpox.json

Needs the halograph package, and what peers.py needs. Prints one JSON object for each comparison.
"""

import argparse
import json
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import halograph.torch
import numpy as np
import peers
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

LAGS = 4
UPDATES = 20


def seconds(work: Callable[[], object], device: str) -> float:
    start = time.perf_counter()
    work()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def step_ms(work: peers.Workload, batch: peers.Batch, device: str) -> float:
    """An ordinary eager step, on nodes in their given order and a batch that comes first."""
    kind = halograph.torch.DCRNN if work.cell == "dcrnn" else halograph.torch.GConvGRU
    cell = kind(peers.FEATURES, work.hidden, peers.HOPS + 1).to(device)
    head = nn.Linear(work.hidden, peers.HORIZON).to(device)
    adam = torch.optim.Adam([*cell.parameters(), *head.parameters()], 1e-3, fused=device == "cuda")
    (graph,) = batch.graphs
    x, y = batch.x.permute(2, 0, 1, 3).contiguous(), batch.y.transpose(0, 1).contiguous()

    def step() -> None:
        adam.zero_grad()
        _, state = cell.sequence(x, graph.edge_index, graph.weight)
        (head(state) - y).abs().mean().backward()
        adam.step()

    warm = [seconds(step, device) for _ in range(6)][-1]
    return 1e3 * statistics.median(seconds(step, device) for _ in range(max(3, min(50, int(1 / warm)))))


def compare_workload(name: str, device: str) -> dict[str, Any]:
    torch.set_float32_matmul_precision("high")
    torch.compiler.reset()
    work = peers.WORKLOADS[name]
    batch = peers.make_batch(work, np.random.default_rng(0), device)
    ours = step_ms(work, batch, device)
    halograph.torch.empty_cache()
    tuned = peers.measure(work, "tuned", [batch], device)["step_ms"]
    return {"workload": name, "ours_ms": round(ours, 3), "tuned_ms": tuned, "ratio": round(tuned / ours, 2)}


class RecurrentGcn(nn.Module):
    def __init__(self, layer: Any, K: int) -> None:
        super().__init__()
        self.recurrent = layer(LAGS, 32, K)
        self.linear = nn.Linear(32, 1)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        return self.linear(self.recurrent(x, edge_index, edge_weight).relu())


def train_on_chickenpox(layer: Any, K: int, path: Path, device: str) -> tuple[list[float], float]:
    """Each update's loss, and the median milliseconds of one. An update sees the first 20% of the weeks."""
    data = json.loads(path.read_text())
    edges, cases = np.array(data["edges"]).T, np.array(data["FX"])
    weeks = (len(cases) - LAGS) // 5

    def snapshots() -> Iterator[Data]:
        """As PGT's iterator does, this makes each snapshot's tensors anew, the graph's too."""
        for week in range(weeks):
            yield Data(
                x=torch.FloatTensor(cases[week : week + LAGS].T),
                edge_index=torch.LongTensor(edges),
                edge_attr=torch.FloatTensor(np.ones(edges.shape[1])),
                y=torch.FloatTensor(cases[week + LAGS]),
            )

    torch.manual_seed(0)
    model = RecurrentGcn(layer, K).to(device)
    adam = torch.optim.Adam(model.parameters(), 0.01)
    losses = []

    def update() -> None:
        cost: Any = 0
        for snapshot in snapshots():
            snapshot = snapshot.to(device)
            predicted = model(snapshot.x, snapshot.edge_index, snapshot.edge_attr)
            cost = cost + torch.mean((predicted[:, 0] - snapshot.y) ** 2)
        (cost / weeks).backward()
        adam.step()
        adam.zero_grad()
        losses.append(cost.item() / weeks)

    return losses, 1e3 * statistics.median(seconds(update, device) for _ in range(UPDATES))


def compare_chickenpox(K: int, path: Path, device: str) -> dict[str, Any]:
    torch.set_float32_matmul_precision("highest")
    ours, ours_ms = train_on_chickenpox(halograph.torch.GConvGRU, K, path, device)
    pgt, pgt_ms = train_on_chickenpox(peers.pgt_layer("gconv_gru", "GConvGRU"), K, path, device)
    return {
        "K": K,
        "ours_ms": round(ours_ms, 1),
        "pgt_ms": round(pgt_ms, 1),
        "ratio": round(pgt_ms / ours_ms, 2),
        "first_loss": ours[0],
        "last_loss": ours[-1],
        "largest_difference": float(np.abs(np.subtract(ours, pgt)).max()),
    }


def main() -> None:
    fixed = [name for name, work in peers.WORKLOADS.items() if not work.ragged]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", nargs="*", default=["city", "state"], choices=fixed)
    parser.add_argument("--chickenpox", type=Path)
    parser.add_argument("--terms", nargs="+", type=int, default=[1, 2, 3], help="chickenpox's values of K")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore")
    for K in arguments.terms if arguments.chickenpox else []:
        print(json.dumps(compare_chickenpox(K, arguments.chickenpox, arguments.device)), flush=True)
    for name in arguments.workloads:
        print(json.dumps(compare_workload(name, arguments.device)), flush=True)


if __name__ == "__main__":
    main()
