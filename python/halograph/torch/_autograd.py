"""Joins the library's passes to PyTorch's autograd."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch._utils import _flatten_dense_tensors as flatten
from torch.utils.dlpack import to_dlpack

from .._core import cells


@dataclass
class _Link:
    """The way from a layer's flat weights back to its parameters.

    Calls share it while any of their results lives. A loop over steps then adds up one gradient
    for each step, and not one for each parameter. Its values are old, so only its first call reads them.
    """

    flat: Tensor
    parameters: list[Tensor]
    key: list[object]


_links: WeakValueDictionary[int, _Link] = WeakValueDictionary()


class _Call(NamedTuple):
    work: cells.Call
    hidden: int
    is_sequence: bool
    wanted: list[bool]  # Whether each of the weights, x and the state's parts needs a gradient.
    link: _Link | None


def _capsules(tensors: Sequence[Tensor | None]) -> list[Any]:
    return [None if tensor is None else to_dlpack(tensor.resolve_neg()) for tensor in tensors]


def _stream(tensor: Tensor) -> int:
    return torch._C._cuda_getCurrentRawStream(tensor.get_device()) if tensor.is_cuda else 0


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, weights: Any, linked: Tensor, x: Tensor, *state: Tensor | None) -> Any:
        shape = [*x.shape[:-1], call.hidden]
        steps = None
        if call.is_sequence:
            if x.dim() == 3:
                steps = x.new_empty(shape)
            else:  # The library's layout, which spares a copy.
                steps = torch.empty_permuted(shape, (1, 2, 0, 3), dtype=x.dtype, device=x.device)
            del shape[-3]
        outputs = (steps, *(x.new_empty(shape) for _ in state))
        # On a saved tensor, the pass's memory goes when PyTorch's would, also in a checkpoint.
        weights.waiting = call.work.forward(_capsules([weights, x, *state]), _capsules(outputs), _stream(x))
        if any(call.wanted):
            ctx.call = call
            ctx.save_for_backward(weights, x, *state)
            ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("halograph's layers have no second derivative, so create_graph must be False")
        call, inputs = ctx.call, ctx.saved_tensors
        waiting = vars(inputs[0]).pop("waiting", None)
        found = [torch.empty_like(tensor) if wanted else None for tensor, wanted in zip(inputs, call.wanted)]
        call.work.backward(waiting, _capsules(inputs), _capsules(upstream), _capsules(found), _stream(inputs[1]))
        return None, None, *found


def _flat_weights(parameters: list[Tensor], dtype: torch.dtype) -> tuple[Tensor, _Link | None]:
    """The parameters' values now, and the link for their gradient if they need one."""
    trained = [parameter.requires_grad for parameter in parameters]
    if not torch.is_grad_enabled() or not any(trained):
        return flatten(parameters).to(dtype), None
    key = [*map(id, parameters), *trained, parameters[0].dtype, parameters[0].device]
    link = _links.get(id(parameters[0]))
    if link is not None and link.key == key:
        with torch.no_grad():
            return flatten(parameters).to(dtype), link
    link = _Link(flatten(parameters).to(dtype), parameters, key)
    if all(parameter.is_leaf for parameter in parameters):
        _links[id(parameters[0])] = link
    return link.flat.detach(), link


def unlink(parameters: list[Tensor]) -> None:
    """For parameters that are about to move, which gives them new places in autograd's graph."""
    _links.pop(id(parameters[0]), None)


def apply(
    layer: cells.Layer,
    graphs: list[list[cells.Graph]],
    parameters: list[Tensor],
    x: Tensor,
    state: list[Tensor | None],
    hidden: int,
    is_sequence: bool,
) -> tuple[Any, ...]:
    """Each step's output, or None for a single step, and then the parts of the last state."""
    weights, link = _flat_weights(parameters, x.dtype)
    inputs = [weights if link is None else link.flat, x, *state]
    recording = torch.is_grad_enabled()
    wanted = [recording and tensor is not None and tensor.requires_grad for tensor in inputs]
    call = _Call(cells.Call(layer, graphs, is_sequence, wanted), hidden, is_sequence, wanted, link)
    return _Layer.apply(call, weights, *inputs)
