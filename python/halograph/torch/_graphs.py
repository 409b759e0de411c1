"""Checks a call's graphs, and finds those that the engine has seen before.

A graph is known only by its contents, since a tensor can change without a trace.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack
from torch.utils.weak import WeakIdKeyDictionary

from .._core import cells

# From this many edges on, a call compares its graphs where they lie, instead of on the host.
_MANY_EDGES = 1 << 14
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


class Edges(NamedTuple):
    nodes: int
    ends: Tensor
    weight: Tensor | None

    def tensors(self) -> list[Tensor]:
        return [self.ends] if self.weight is None else [self.ends, self.weight]

    def outline(self) -> tuple[object, ...]:
        return self.nodes, *((part.shape, part.dtype, part.device) for part in self.tensors())


class _Known(NamedTuple):
    engine: cells.Engine
    outline: tuple[object, ...]
    copy: Edges
    graph: cells.Graph


# By the last of a graph's tensors. An entry lasts as long as the user keeps that.
_known = WeakIdKeyDictionary()


def checked(nodes: int, index: Any, weight: object) -> Edges:
    if not isinstance(index, Tensor) or index.dtype not in _INTEGERS or index.layout != torch.strided:
        raise TypeError(f"edge_index must be a dense tensor of integers, but is {describe(index)}")
    if index.dim() != 2 or index.shape[0] != 2:
        raise ValueError(f"edge_index must have shape [2, edges], but has {list(index.shape)}")
    if hasattr(index, "as_tensor"):  # PyTorch Geometric's EdgeIndex only wraps a tensor.
        index = index.as_tensor()
    if weight is None:
        return Edges(nodes, index, None)
    if not isinstance(weight, Tensor) or weight.is_complex() or weight.layout != torch.strided:
        raise TypeError(f"edge_weight must be a dense tensor of real numbers, but is {describe(weight)}")
    if weight.shape not in ((index.shape[1],), (index.shape[1], 1)):
        raise ValueError(f"edge_weight must have shape [{index.shape[1]}], but has {list(weight.shape)}")
    if weight.requires_grad:
        if torch.is_grad_enabled():
            raise NotImplementedError("no gradient flows to edge_weight: pass edge_weight.detach()")
        weight = weight.detach()
    return Edges(nodes, index, weight if weight.dim() == 1 else weight[:, 0])


def describe(value: object) -> str:
    if not isinstance(value, Tensor):
        return f"of type {type(value).__name__}"
    return f"a {'' if value.layout == torch.strided else 'sparse '}tensor of {value.dtype}"


def as_walk(edges: Edges, normalization: str | None) -> tuple[Edges, float]:
    """A graph with a random walk S, and the c for which PGT's Laplacian is c (I - S)."""
    index = edges.ends.to("cpu", torch.int64)
    weight = torch.ones(index.shape[1]) if edges.weight is None else edges.weight.cpu()
    kept = index[0] != index[1]
    index, weight = index[:, kept], weight[kept].double()
    if normalization == "rw" or edges.nodes == 0:
        return Edges(edges.nodes, index, weight), 1
    # Loops bring every degree up to the highest. The engine refuses the edges that are left out here.
    valid = (index[0] >= 0) & (index[0] < edges.nodes)
    degree = weight.new_zeros(edges.nodes).index_add_(0, index[0, valid], weight[valid])
    highest = float(degree.max())
    loops = torch.arange(edges.nodes).expand(2, -1)
    return Edges(edges.nodes, torch.cat([index, loops], 1), torch.cat([weight, highest - degree])), highest


def _by_contents(engine: cells.Engine, edges: Edges, dtype: torch.dtype) -> cells.Graph:
    index = to_dlpack(edges.ends.to("cpu", torch.int64).contiguous())
    weight = None if edges.weight is None else to_dlpack(edges.weight.to("cpu", dtype).resolve_neg().contiguous())
    return engine.graph(edges.nodes, index, weight)


def _unchanged(pairs: list[tuple[Edges, Edges]]) -> bool:
    """All at once, since each comparison waits for the device."""
    if len({(given.ends.device, given.tensors()[-1].device, given.weight is None) for given, _ in pairs}) > 1:
        return all(_unchanged([pair]) for pair in pairs)
    for part in range(len(pairs[0][0].tensors())):
        now, before = ([edges.tensors()[part] for edges in side] for side in zip(*pairs))
        if not (now[0].equal(before[0]) if len(pairs) == 1 else torch.cat(now, -1).equal(torch.cat(before, -1))):
            return False
    return True


def find(engine: cells.Engine, graphs: list[Edges], dtype: torch.dtype) -> list[cells.Graph]:
    if sum(edges.ends.shape[1] for edges in graphs) < _MANY_EDGES:
        return [_by_contents(engine, edges, dtype) for edges in graphs]
    guesses: dict[int, _Known] = {}
    for i, edges in enumerate(graphs):
        guess = _known.get(edges.tensors()[-1])
        if guess is not None and guess.engine is engine and guess.outline == edges.outline():
            guesses[i] = guess
    if guesses and not _unchanged([(graphs[i], guess.copy) for i, guess in guesses.items()]):
        guesses.clear()
    for i, edges in enumerate(graphs):
        if i not in guesses:
            copy = Edges(edges.nodes, edges.ends.clone(), None if edges.weight is None else edges.weight.clone())
            guesses[i] = _Known(engine, edges.outline(), copy, _by_contents(engine, copy, dtype))
            _known[edges.tensors()[-1]] = guesses[i]
    return [guesses[i].graph for i in range(len(graphs))]


def forget() -> None:
    _known.clear()
