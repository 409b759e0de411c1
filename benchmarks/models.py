#!/usr/bin/env python3
"""Time a training step of STGCN, Graph WaveNet, STID and STAEformer beside PyTorch, in one run.

    models.py build/halograph-bench-models [CASE ...] [--patience SECONDS]

A case is MODEL:NODESxDEGREE:BATCH. A step is the model on 12 steps, the MAE, its gradients and Adam, in TF32.
The peer is compiled whole by torch.compile, and replayed as one CUDA graph. With `:bf16` after a case of
staeformer, the peer alone rounds its attention to bfloat16, which lets it use FlashAttention.
The peers compile side by side, and then everything is timed one at a time.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from model_peers import DAY_SLOTS, INPUTS, MODELS, Staeformer
from peers import HORIZON, STEPS, Batch, Graph, captured, nearest_neighbour_edges, reordered

CASES = [
    "stid:207x8:32",
    "stid:8600x23:32",
    "graph-wavenet:207x8:64",
    "graph-wavenet:8600x23:8",
    "staeformer:207x8:16",
    "staeformer:8600x23:1",
    "staeformer:207x8:16:bf16",
    "staeformer:8600x23:1:bf16",
    "stgcn:207x8:50",
    "stgcn:8600x23:8",
]


def edges_of(case: str) -> tuple[int, np.ndarray, np.ndarray]:
    nodes, degree = map(int, case.split(":")[1].split("x"))
    return nodes, *nearest_neighbour_edges(np.random.default_rng(0).random((nodes, 2)), degree)


def peer_step(case: str, device: str) -> Callable[[], None]:
    name, _, samples, *halves = case.split(":")
    (nodes, index, weight), batch = edges_of(case), int(samples)
    graph = Graph(nodes, torch.tensor(index).to(device), torch.tensor(weight).float().to(device))
    x, y = torch.randn(STEPS, nodes, batch, INPUTS, device=device), torch.randn(nodes, batch, HORIZON, device=device)
    (graph,) = reordered(Batch([graph], x, y)).graphs
    x = x.transpose(0, 1).contiguous()
    slots = torch.stack([torch.randint(count, (STEPS, batch), device=device) for count in (DAY_SLOTS, 7)], -1)
    model = (Staeformer(graph, torch.bfloat16) if halves else MODELS[name](graph)).to(device)
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True, capturable=device == "cuda")
    loss = torch.compile(lambda: (model(x, slots) - y).abs().mean(), dynamic=False, fullgraph=True)

    def train() -> None:
        adam.zero_grad()
        loss().backward()
        adam.step()

    return train


def serve(case: str, pipe: Any) -> None:
    """Says when it is ready, and times its step when it is told to."""
    warnings.filterwarnings("ignore")
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("high")
    try:
        replay = captured(peer_step(case, "cuda"))
    except Exception as failure:
        return pipe.send(repr(failure)[:300])
    pipe.send(None)
    pipe.recv()
    seconds: list[float] = []
    while len(seconds) < 5 or (len(seconds) < 50 and sum(seconds) < 0.3):
        began = time.perf_counter()
        replay()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    pipe.send(
        {"step_ms": round(1e3 * statistics.median(seconds), 3), "peak_mib": torch.cuda.max_memory_allocated() >> 20}
    )
    pipe.recv()


def time_peers(cases: list[str], patience: float) -> dict[str, dict[str, Any]]:
    spawn, deadline = multiprocessing.get_context("spawn"), time.monotonic() + patience
    pipes = {case: spawn.Pipe() for case in cases}
    workers = {case: spawn.Process(target=serve, args=(case, far)) for case, (_, far) in pipes.items()}
    for worker in workers.values():
        worker.start()
    found: dict[str, dict[str, Any]] = {}
    for case, (near, _) in pipes.items():
        if error := near.recv() if near.poll(max(deadline - time.monotonic(), 0)) else "not compiled in time":
            found[case] = {"error": error}
            workers[case].kill()
    for case, (near, _) in pipes.items():
        if case not in found:
            near.send("go")
            found[case] = near.recv()
    for worker in workers.values():
        worker.kill()
    for worker in workers.values():
        worker.join()
    return found


def time_ours(program: str, case: str) -> dict[str, Any]:
    name, _, batch, *_ = case.split(":")
    nodes, index, weight = edges_of(case)
    with tempfile.NamedTemporaryFile() as edges:
        np.column_stack([*index, weight]).tofile(edges.name)
        words = [program, edges.name, str(nodes), name, batch, "cuda:0"]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr[-200:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--patience", type=float, default=600, help="for the peers to compile")
    arguments = parser.parse_args()
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    peers, mine = time_peers(arguments.cases, arguments.patience), {}
    for case in arguments.cases:
        if (own := case.removesuffix(":bf16")) not in mine:
            mine[own] = time_ours(arguments.program, own)
        ratio = peers[case].get("step_ms", np.nan) / mine[own].get("step_ms", np.nan)
        print(json.dumps({"case": case, "ratio": round(ratio, 2), "ours": mine[own], "tuned": peers[case]}), flush=True)


if __name__ == "__main__":
    main()
