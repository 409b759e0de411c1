#!/usr/bin/env python3
"""Write the fixtures beside this file, from PyTorch Geometric Temporal 0.56.2 in float64.

It needs torch, torch-geometric and torch-geometric-temporal (--no-deps is enough). Each fixture has
inputs, PGT's weights under halograph's names, the last step's output y, and the gradients of the sum
of y squared.
"""

import importlib.util
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, cat

STEPS, NODES, INPUTS, HIDDEN, K = 3, 5, 2, 3, 3
# Source, target, weight and type. Node 3 is a sink, and node 4 is isolated.
DIRECTED = [(0, 1, 2.0, 0), (0, 2, 6.0, 1), (1, 2, 0.5, 1), (2, 0, 1.0, 0), (2, 2, 3.0, 0), (2, 3, 1.5, 1)]
# PGT's GCN scales both ends by the in-degree, which is ours only on a symmetric graph.
SYMMETRIC = [edge for s, t, w in [(0, 1, 2.0), (1, 2, 0.5), (1, 3, 4.0)] for edge in [(s, t, w, 0), (t, s, w, 0)]]

Named = dict[str, Tensor]


def pgt_layer(file: str, name: str, *arguments: object) -> Any:
    """Load one layer's file alone: the package's top level needs torch_sparse."""
    package = importlib.util.find_spec("torch_geometric_temporal")
    assert package and package.origin, "install torch-geometric-temporal"
    spec = importlib.util.spec_from_file_location(file, Path(package.origin).parent / f"nn/recurrent/{file}.py")
    assert spec and spec.loader
    module = sys.modules[file] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)(*arguments)


def filters(p: Named, stem: str, gates: str) -> Tensor:
    return cat([cat([p[f"{stem}{gate}.lins.{k}.weight"].T for k in range(K)]) for gate in gates], 1)


def joined(p: Named, pattern: str, gates: str) -> Tensor:
    return cat([p[pattern.format(gate)] for gate in gates], -1)


def lstm(p: Named, stem: str, ours: str) -> Named:
    def reordered(name: str) -> Tensor:
        i, f, g, o = p[f"{stem}.{name}_l0"].chunk(4)
        return cat([i, g, f, o]).t()

    return {
        f"{ours}.input_weight": reordered("weight_ih"),
        f"{ours}.state_weight": reordered("weight_hh"),
        f"{ours}.bias": reordered("bias_ih"),
    }


def gconv_gru(p: Named) -> Named:
    return {
        "input_weight": filters(p, "conv_x_", "zrh"),
        "state_weight": filters(p, "conv_h_", "zrh"),
        "bias": joined(p, "conv_x_{}.bias", "zrh"),
    }


def gconv_lstm(p: Named) -> Named:
    return {
        "input_weight": filters(p, "conv_x_", "icfo"),
        "state_weight": filters(p, "conv_h_", "icfo"),
        "bias": joined(p, "conv_x_{}.bias", "icfo"),
        "peepholes": joined(p, "w_c_{}", "ifo"),
    }


def gc_lstm(p: Named) -> Named:
    return {
        "input_weight": joined(p, "W_{}", "icfo"),
        "state_weight": filters(p, "conv_", "icfo"),
        "bias": joined(p, "conv_{}.bias", "icfo"),
    }


def agcrn(p: Named) -> Named:
    return {
        "embedding.weight": p["nodes"],
        "gates.weight": p["_gate.weights_pool"].roll(HIDDEN, -1),
        "gates.bias": p["_gate.bias_pool"].roll(HIDDEN, -1),
        "candidate.weight": p["_update.weights_pool"],
        "candidate.bias": p["_update.bias_pool"],
    }


def lrgcn(p: Named) -> Named:
    return {"bias": joined(p, "conv_x_{}.bias", "icfo")} | {
        f"{source}_{our_gate}.{our_part}": p[f"conv_{source}_{gate}.{part}"]
        for source in "xh"
        for our_gate, gate in zip("igfo", "icfo")
        for our_part, part in [("root", "root"), ("mix", "comp"), ("bases", "weight")]
    }


def dygrencoder(p: Named) -> Named:
    named = lstm(p, "recurrent_layer", "lstm")
    for k, (ours, theirs) in enumerate([("from_messages", "ih"), ("from_nodes", "hh")]):
        named[f"round_{k + 1}"] = p["conv_layer.weight"][k]
        named[f"{ours}.weight"] = p[f"conv_layer.rnn.weight_{theirs}"].T
        named[f"{ours}.bias"] = p[f"conv_layer.rnn.bias_{theirs}"]
    return named


def mpnn_lstm(p: Named) -> Named:
    named: Named = {}
    for k in "12":
        named |= lstm(p, f"_recurrent_{k}", f"lstm_{k}")
        named[f"gcn_{k}.weight"] = p[f"_convolution_{k}.lin.weight"].T
        named[f"gcn_{k}.bias"] = p[f"_convolution_{k}.bias"]
        norm = {"scale": "weight", "shift": "bias", "mean": "running_mean", "variance": "running_var"}
        named |= {f"norm_{k}.{ours}": p[f"_batch_norm_{k}.{theirs}"] for ours, theirs in norm.items()}
    return named


def last_output(kind: str, layer: Any, x: Tensor, edges: list[tuple[int, int, float, int]]) -> Tensor:
    source, target, weight, relation = map(torch.tensor, zip(*edges))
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


def write(kind: str, layer: Any, rename: Callable[[Named], Named]) -> None:
    def random_like(shape: tuple[int, ...]) -> Tensor:
        return torch.randint(-60, 61, shape) / 64

    def listed(named: Named) -> dict[str, list[float]]:
        return {f"cell.{name}": value.flatten().tolist() for name, value in named.items()}

    if kind == "agcrn":
        layer.nodes = torch.nn.Parameter(torch.empty(NODES, 2))
    for name, value in layer.state_dict().items():
        # PGT adds up to three biases where we have one. All but the first stay zero.
        spare = ("conv_h_" in name and name.endswith("bias")) or name.startswith("b_") or "bias_hh_l0" in name
        value.copy_(0 if spare else random_like(value.shape) + name.endswith("running_var"))
    x = random_like((STEPS, NODES, INPUTS)).requires_grad_()
    edges = SYMMETRIC if kind == "mpnn-lstm" else DIRECTED
    y = last_output(kind, layer.eval(), x, edges)
    expected = {"y": y.flatten().tolist()}
    if kind != "mpnn-lstm":
        y.square().sum().backward()
        expected["x"] = x.grad.flatten().tolist()
        expected |= listed(rename({name: value.grad for name, value in layer.named_parameters()}))
    fixture = {
        "shape": [STEPS, NODES, 1, INPUTS],
        "hidden": HIDDEN,
        "edges": edges,
        "x": x.flatten().tolist(),
        "weights": listed(rename(layer.state_dict())),
        "expected": expected,
    }
    (Path(__file__).parent / f"{kind}.json").write_text(json.dumps(fixture, separators=(",", ":")) + "\n")


def main() -> None:
    torch.set_default_dtype(torch.float64)
    layers = [
        ("gconv-gru", pgt_layer("gconv_gru", "GConvGRU", INPUTS, HIDDEN, K), gconv_gru),
        ("gconv-lstm", pgt_layer("gconv_lstm", "GConvLSTM", INPUTS, HIDDEN, K), gconv_lstm),
        ("gc-lstm", pgt_layer("gc_lstm", "GCLSTM", INPUTS, HIDDEN, K), gc_lstm),
        ("agcrn", pgt_layer("agcrn", "AGCRN", NODES, INPUTS, HIDDEN, K, 2), agcrn),
        ("lrgcn", pgt_layer("lrgcn", "LRGCN", INPUTS, HIDDEN, 2, 2), lrgcn),
        ("dygrencoder", pgt_layer("dygrae", "DyGrEncoder", HIDDEN, 2, "mean", HIDDEN, 1), dygrencoder),
        ("mpnn-lstm", pgt_layer("mpnn_lstm", "MPNNLSTM", INPUTS, HIDDEN, NODES, STEPS, 0.5), mpnn_lstm),
    ]
    torch.manual_seed(0)
    for kind, layer, rename in layers:
        write(kind, layer, rename)


if __name__ == "__main__":
    main()
