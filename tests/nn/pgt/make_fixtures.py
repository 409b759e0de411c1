#!/usr/bin/env python3
"""Write the fixtures beside this file, from PyTorch Geometric Temporal 0.56.2.

It needs torch, torch-geometric, safetensors and torch-geometric-temporal (--no-deps is enough). Each
fixture is a state_dict, and a JSON file with inputs, the last step's output y and, in float64, the
gradients of the sum of y squared.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, cat

STEPS, NODES, INPUTS, HIDDEN, K = 3, 5, 2, 3, 3
# Source, target, weight and type. Node 3 is a sink, and node 4 is isolated.
EDGES = [(0, 1, 2.0, 0), (0, 2, 6.0, 1), (1, 2, 0.5, 1), (2, 0, 1.0, 0), (2, 2, 3.0, 0), (2, 3, 1.5, 1)]


def pgt_layer(file: str, name: str, *arguments: object) -> Any:
    """Load one layer's file alone: the package's top level needs torch_sparse."""
    package = importlib.util.find_spec("torch_geometric_temporal")
    assert package and package.origin, "install torch-geometric-temporal"
    spec = importlib.util.spec_from_file_location(file, Path(package.origin).parent / f"nn/recurrent/{file}.py")
    assert spec and spec.loader
    module = sys.modules[file] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)(*arguments)


def last_output(kind: str, layer: Any, x: Tensor) -> Tensor:
    source, target, weight, relation = map(torch.tensor, zip(*EDGES))
    index = torch.stack([source, target])
    if kind == "mpnn-lstm":
        every_step = cat([index + step * NODES for step in range(STEPS)], 1)
        return layer(x.flatten(0, 1), every_step, weight.repeat(STEPS))[:, : 2 * HIDDEN]
    h = c = None
    for step in x:
        if kind == "agcrn":
            h = layer(step[None], layer.nodes, h)
        elif kind == "gconv-gru":
            h = layer(step, index, weight, h)
        else:
            h, c = layer(step, index, relation if kind == "lrgcn" else weight, h, c)[-2:]
    return h


def save(name: str, model: Any, x: Tensor, expected: dict[str, Tensor]) -> None:
    fixture = {
        "shape": [STEPS, NODES, 1, INPUTS],
        "edges": EDGES,
        "x": x.flatten().tolist(),
        "expected": {key: value.flatten().tolist() for key, value in expected.items()},
    }
    path = Path(__file__).parent / name
    path.with_suffix(".json").write_text(json.dumps(fixture, separators=(",", ":")) + "\n")
    save_file(model.state_dict(), path.with_suffix(".safetensors"))


def random_like(shape: tuple[int, ...]) -> Tensor:
    """Exact in float32, as are sums of a few."""
    return torch.randint(-60, 61, shape) / 64


def write_layer(kind: str, layer: Any) -> None:
    if kind == "agcrn":
        layer.nodes = torch.nn.Parameter(torch.empty(NODES, 2))
    for name, value in layer.state_dict().items():
        value.copy_(random_like(value.shape) + name.endswith("running_var"))
    x = random_like((STEPS, NODES, INPUTS)).requires_grad_()
    y = last_output(kind, layer.eval(), x)
    expected = {"y": y}
    if kind != "mpnn-lstm":
        y.square().sum().backward()
        expected |= {name: value.grad for name, value in [("x", x), *layer.named_parameters()]}
    save(kind, layer, x, expected)


def write_trained() -> None:
    """A GConvGRU and a head, trained in float32 from PGT's own start."""
    model = torch.nn.Module()
    model.recurrent = pgt_layer("gconv_gru", "GConvGRU", INPUTS, 8, K)
    model.linear = torch.nn.Linear(8, 1)
    adam = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(200):
        x = random_like((STEPS, NODES, INPUTS))
        adam.zero_grad()
        y = model.linear(last_output("gconv-gru", model.recurrent, x))
        (y[:, 0] - x[0].roll(1, 0).sum(1)).square().mean().backward()
        adam.step()
    save("trained", model, x, {"y": model.linear(last_output("gconv-gru", model.recurrent, x))})


def main() -> None:
    torch.manual_seed(0)
    write_trained()
    torch.set_default_dtype(torch.float64)
    write_layer("gconv-gru", pgt_layer("gconv_gru", "GConvGRU", INPUTS, HIDDEN, K))
    write_layer("gconv-lstm", pgt_layer("gconv_lstm", "GConvLSTM", INPUTS, HIDDEN, K))
    write_layer("gc-lstm", pgt_layer("gc_lstm", "GCLSTM", INPUTS, HIDDEN, K))
    write_layer("agcrn", pgt_layer("agcrn", "AGCRN", NODES, INPUTS, HIDDEN, K, 2))
    write_layer("lrgcn", pgt_layer("lrgcn", "LRGCN", INPUTS, HIDDEN, 2, 2))
    write_layer("dygrencoder", pgt_layer("dygrae", "DyGrEncoder", HIDDEN, 2, "mean", HIDDEN, 1))
    write_layer("mpnn-lstm", pgt_layer("mpnn_lstm", "MPNNLSTM", INPUTS, HIDDEN, NODES, STEPS, 0.5))


if __name__ == "__main__":
    main()
