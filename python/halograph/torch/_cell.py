"""What the layers share: the checks of their arguments, and their three kinds of call."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, get_args

import torch
from torch import Tensor

from . import _autograd, _engines, _graphs
from ._engines import Form, Precision

EdgeIndex = Tensor | Sequence[Tensor]
EdgeWeight = Tensor | Sequence[Tensor | None] | None


def _size(name: str, value: Any) -> int:
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, but is {value!r}") from None
    if size < 1:
        raise ValueError(f"{name} must be at least 1, but is {size}")
    return size


def _list_of(name: str, value: object, count: int, what: str) -> list[Any]:
    if value is None:
        return [None] * count
    if not isinstance(value, Sequence):
        raise TypeError(f"{name} must be a list with an item for each {what}, but is {_graphs.describe(value)}")
    if len(value) != count:
        raise ValueError(f"{name} must have an item for each of {count} {what}s, but has {len(value)}")
    return list(value)


def _edges_by_step(nodes: int, steps: int, index: object, weight: object) -> list[_graphs.Edges]:
    """One graph for all steps, or one for each."""
    if not isinstance(index, Sequence) and not isinstance(weight, Sequence):
        return [_graphs.checked(nodes, index, weight)]
    indices, weights = (
        _list_of(name, value, steps, "step") if isinstance(value, Sequence) else [value] * steps
        for name, value in (("edge_index", index), ("edge_weight", weight))
    )
    return [_graphs.checked(nodes, *each) for each in zip(indices, weights)]


def _scale(lambda_max: Any, highest_degree: float) -> float:
    if lambda_max is None:
        return 1.0
    if isinstance(lambda_max, Tensor):
        if lambda_max.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError("no gradient flows to lambda_max: pass lambda_max.detach()")
        if lambda_max.numel() != 1:
            raise ValueError(f"lambda_max must be one number, but has shape {list(lambda_max.shape)}")
        lambda_max = lambda_max.item()
    if not 0 < lambda_max < math.inf:
        raise ValueError(f"lambda_max must be positive and finite, but is {lambda_max}")
    return 2 * highest_degree / float(lambda_max)


class Cell(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int, K: int, bias: bool, precision: Precision | None) -> None:
        super().__init__()
        self.in_channels = _size("in_channels", in_channels)
        self.out_channels = _size("out_channels", out_channels)
        self.K = _size("K", K)
        self.bias = bias
        if precision not in (None, *get_args(Precision)):
            raise ValueError(f"precision must be None or one of {get_args(Precision)}, but is {precision!r}")
        self.precision = precision

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, K={self.K}"

    def reset_parameters(self) -> None:
        """Draw the weights again, as the constructor does."""
        for child in self.children():
            child.reset_parameters()  # type: ignore[operator]

    def _form(self) -> Form:
        raise NotImplementedError

    def _weights(self) -> list[Tensor]:
        """In the order that the library takes them."""
        raise NotImplementedError

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **options: Any) -> Any:
        _autograd.unlink(self._weights())
        return super()._apply(fn, *args, **options)

    def _require_x(self, x: Any, *layouts: str) -> None:
        if not isinstance(x, Tensor) or x.layout != torch.strided or x.is_nested:
            raise TypeError(f"X must be a dense tensor, but is {_graphs.describe(x)}")
        if all(x.dim() != axes.count(",") + 2 for axes in layouts) or x.shape[-1] != self.in_channels:
            shapes = " or ".join(f"[{axes}, {self.in_channels}]" for axes in layouts)
            raise ValueError(f"X must have shape {shapes}, but has {list(x.shape)}")
        if "steps" in layouts[0] and x.shape[-3] == 0:
            raise ValueError("X must have at least one step")

    def _require_state(self, name: str, part: object, rows: Sequence[int]) -> None:
        if part is None:
            return
        if not isinstance(part, Tensor) or part.layout != torch.strided:
            raise TypeError(f"{name} must be a dense tensor, but is {_graphs.describe(part)}")
        if part.shape != (*rows, self.out_channels):
            raise ValueError(f"{name} must have shape {[*rows, self.out_channels]}, but has {list(part.shape)}")

    def _run(
        self,
        x: Tensor,
        sequences: list[list[_graphs.Edges]],
        state: list[Tensor | None],
        lengths: list[int] | None,
        lambda_max: object = None,
    ) -> tuple[Any, ...]:
        """`lengths` descend, and are None for a single step."""
        if torch.jit.is_tracing():
            raise NotImplementedError("the layer cannot be traced, since a trace would keep this call's graph")
        form, parameters = self._form(), self._weights()
        if any(type(each) is not torch.nn.Parameter for each in parameters):
            # Pruning and the older norms compute a weight in a hook of its module, which is never called.
            for module in list(self.modules())[1:]:
                for hook in module._forward_pre_hooks.values():
                    hook(module, ())
            parameters = self._weights()
        device, stored = parameters[0].device, parameters[0].dtype
        dtype = torch.float64 if stored == torch.float64 else torch.float32
        engine = _engines.engine_for(device, dtype, self.precision)

        def converted(name: str, tensor: Tensor) -> Tensor:
            if tensor.device != device:
                raise ValueError(f"{name} is on {tensor.device}, but the layer is on {device}")
            if tensor.dtype != stored and not (tensor.is_floating_point() and torch.is_autocast_enabled(device.type)):
                raise TypeError(f"{name} holds {tensor.dtype}, but the layer holds {stored}")
            return tensor if tensor.dtype == dtype else tensor.to(dtype)

        if not stored.is_floating_point:
            raise TypeError(f"the layer's weights must be real numbers, but are {stored}")
        x = converted("X", x)
        state = [None if part is None else converted(name, part) for name, part in zip("HC", state)]

        edges, highest_degree = [each for sequence in sequences for each in sequence], 1.0
        if form.K == 1:  # Nothing crosses an edge.
            graphs = [engine.graph(each.nodes, None, None) for each in edges]
        else:
            if form.basis in ("rw", None):
                walks = [_graphs.as_walk(each, form.basis) for each in edges]
                edges, highest_degree = [walk for walk, _ in walks], walks[0][1]
            graphs = _graphs.find(engine, edges, dtype)
        by_step = [graphs]
        if lengths is not None and (len(graphs) > len(sequences) or lengths[-1] < lengths[0]):
            by_step, first = [[] for _ in range(lengths[0])], 0
            for sequence, length in zip(sequences, lengths):
                for step in range(length):
                    by_step[step].append(graphs[first + step % len(sequence)])
                first += len(sequence)

        layer = _engines.layer_for(engine, form, _scale(lambda_max, highest_degree))
        results = _autograd.apply(layer, by_step, parameters, x, state, form.hidden, lengths is not None)
        return results if stored == dtype else tuple(None if each is None else each.to(stored) for each in results)

    @torch.compiler.disable
    def _step(self, x: Tensor, index: object, weight: object, state: list[Any], lambda_max: object = None) -> Any:
        self._require_x(x, "nodes", "batch, nodes")
        for name, part in zip("HC", state):
            self._require_state(name, part, x.shape[:-1])
        return self._run(x, [[_graphs.checked(x.shape[-2], index, weight)]], state, None, lambda_max)[1:]

    @torch.compiler.disable
    def _sequence(self, x: Tensor, index: object, weight: object, state: list[Any]) -> Any:
        self._require_x(x, "steps, nodes", "batch, steps, nodes")
        *batch, steps, nodes, _ = x.shape
        for name, part in zip("HC", state):
            self._require_state(name, part, [*batch, nodes])
        return self._run(x, [_edges_by_step(nodes, steps, index, weight)], state, [steps])

    @torch.compiler.disable
    def _ragged(self, xs: Any, indices: object, weights: object, state: list[Any]) -> Any:
        """The sequences lie side by side as one graph's nodes, the longest first."""
        xs = _list_of("X", xs, len(xs) if isinstance(xs, Sequence) else 0, "sequence")
        if not xs:
            raise ValueError("X must have at least one sequence")
        for x in xs:
            self._require_x(x, "steps, nodes")
        order = sorted(range(len(xs)), key=lambda i: -len(xs[i]))

        def in_order(name: str, items: object) -> list[Any]:
            listed = _list_of(name, items, len(order), "sequence")
            return [listed[i] for i in order]

        xs = in_order("X", xs)
        lengths, nodes = [x.shape[0] for x in xs], [x.shape[1] for x in xs]
        given = zip(nodes, lengths, in_order("edge_index", indices), in_order("edge_weight", weights))
        sequences = [_edges_by_step(*each) for each in given]

        def joined(name: str, items: object) -> Tensor | None:
            parts = in_order(name, items)
            for part, rows in zip(parts, nodes):
                self._require_state(name, part, [rows])
            like = next((part for part in parts if part is not None), None)
            if like is None:
                return None
            zeros = like.new_zeros(1, self.out_channels)
            return torch.cat([zeros.expand(rows, -1) if part is None else part for part, rows in zip(parts, nodes)])

        padded = [
            x if len(x) == lengths[0] else torch.nn.functional.pad(x, (0, 0, 0, 0, 0, lengths[0] - len(x))) for x in xs
        ]
        steps, *last = self._run(torch.cat(padded, 1), sequences, [joined(*each) for each in zip("HC", state)], lengths)
        outputs = [
            each if len(each) == length else each[:length] for each, length in zip(steps.split(nodes, 1), lengths)
        ]
        places = sorted(range(len(order)), key=order.__getitem__)
        return [[each[i] for i in places] for each in (outputs, *(part.split(nodes) for part in last))]
