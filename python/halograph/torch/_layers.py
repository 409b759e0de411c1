"""The layers, with the names, shapes and first values that PGT gives their parameters."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ._cell import Cell, EdgeIndex, EdgeWeight
from ._engines import Form, Precision


def _glorot(weight: Tensor) -> None:
    bound = math.sqrt(6 / sum(weight.shape))
    nn.init.uniform_(weight, -bound, bound)


class _Term(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        # PGT draws each weight twice, so the same seed gives the same weights only if this does too.
        _glorot(self.weight)


class _Chebyshev(nn.Module):
    """The parameters of a `ChebConv`."""

    def __init__(self, inputs: int, outputs: int, K: int, bias: bool) -> None:
        super().__init__()
        self.lins: Any = nn.ModuleList(_Term(inputs, outputs) for _ in range(K))
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for term in self.lins:
            _glorot(term.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class _Diffusion(nn.Module):
    """The parameters of a `DConv`."""

    def __init__(self, inputs: int, outputs: int, K: int, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(2, K, inputs, outputs))
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class _ChebyshevCell(Cell):
    _gates: str  # In the library's order.

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int,
        normalization: str | None = "sym",
        bias: bool = True,
        *,
        precision: Precision | None = None,
    ) -> None:
        super().__init__(in_channels, out_channels, K, bias, precision)
        if normalization not in ("sym", "rw", None):
            raise ValueError(f"normalization must be 'sym', 'rw' or None, but is {normalization!r}")
        self.normalization = normalization
        self._add_parameters()

    def _add_parameters(self, gates: str | None = None) -> None:
        for gate in gates or self._gates:
            for source, channels in (("x", self.in_channels), ("h", self.out_channels)):
                self.add_module(f"conv_{source}_{gate}", _Chebyshev(channels, self.out_channels, self.K, self.bias))

    def _weights(self) -> list[Tensor]:
        modules: dict[str, Any] = self._modules
        filters = [modules[source + gate] for source in ("conv_x_", "conv_h_") for gate in self._gates]
        weights = [term.weight for each in filters for term in each.lins]
        return weights + [each.bias for each in filters] if self.bias else weights


class _Gru(Cell):
    def sequence(
        self, X: Tensor, edge_index: EdgeIndex, edge_weight: EdgeWeight = None, H: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run over a whole sequence, which is faster than a loop.

        Args:
            X: `[steps, nodes, in_channels]` or `[batch, steps, nodes, in_channels]`.
            edge_index: `[2, edges]`, or a list with one for each step.
            edge_weight: `[edges]`, or a list with one for each step. By default all are 1.
            H: The first state, `[nodes, out_channels]` or `[batch, nodes, out_channels]`. By default zeros.

        Returns:
            Every step's state, with the axes of `X`, and the last state.
        """
        outputs, last = self._sequence(X, edge_index, edge_weight, [H])
        return outputs, last

    def ragged(
        self,
        X: Sequence[Tensor],
        edge_index: Sequence[EdgeIndex],
        edge_weight: Sequence[EdgeWeight] | None = None,
        H: Sequence[Tensor | None] | None = None,
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Run over several sequences at once, each with its own nodes, graphs and length.

        Each argument and result is a list of what `sequence` takes or gives, without a batch axis.
        """
        outputs, last = self._ragged(X, edge_index, edge_weight, [H])
        return outputs, last


class GConvGRU(_ChebyshevCell, _Gru):
    """Seo et al.'s GRU on Chebyshev filters. It computes what PGT's does, from the same `state_dict`.

    Args:
        in_channels: Each node's inputs.
        out_channels: The size of each node's state.
        K: The filter's terms, which reach `K - 1` hops.
        normalization: Of the Laplacian: "sym", "rw" or None. The first is fastest.
        bias: Whether the filters have biases.
        precision: On a GPU, "fp32", "tf32" or "bf16". By default it follows PyTorch's TF32 switch and autocast.
    """

    _gates = "zrh"

    def _form(self) -> Form:
        return Form(False, self.normalization, self.in_channels, self.out_channels, self.K, 2 if self.bias else 0)

    def forward(
        self,
        X: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        H: Tensor | None = None,
        lambda_max: Tensor | float | None = None,
    ) -> Tensor:
        """Take one step, and return the next state.

        Args:
            X: `[nodes, in_channels]` or `[batch, nodes, in_channels]`.
            edge_index: `[2, edges]`: the sources, then the targets.
            edge_weight: `[edges]`, none negative. By default all are 1.
            H: The state, as `X` but with `out_channels`. By default zeros.
            lambda_max: The Laplacian's largest eigenvalue. By default twice its largest entry.
        """
        return self._step(X, edge_index, edge_weight, [H], lambda_max)[0]


class GConvLSTM(_ChebyshevCell):
    """Seo et al.'s LSTM on Chebyshev filters. It computes what PGT's does, from the same `state_dict`.

    It takes the arguments of `GConvGRU`. Its calls also take and give the memory `C`, which has the shape of `H`.
    """

    _gates = "icfo"

    def _add_parameters(self, gates: str | None = None) -> None:
        for gate in "ifco":
            super()._add_parameters(gate)
            for name in (f"b_{gate}",) if gate == "c" else (f"w_c_{gate}", f"b_{gate}"):
                self.register_parameter(name, nn.Parameter(torch.zeros(1, self.out_channels)))
        self._reset_own()

    def _reset_own(self) -> None:
        for name, parameter in self.named_parameters(recurse=False):
            _glorot(parameter) if name.startswith("w") else nn.init.zeros_(parameter)

    def reset_parameters(self) -> None:
        """Draw the weights again, as the constructor does."""
        super().reset_parameters()
        self._reset_own()

    def _form(self) -> Form:
        return Form(True, self.normalization, self.in_channels, self.out_channels, self.K, 3 if self.bias else 1)

    def _weights(self) -> list[Tensor]:
        own = ("b_i", "b_c", "b_f", "b_o", "w_c_i", "w_c_f", "w_c_o")
        return super()._weights() + [getattr(self, name) for name in own]

    def forward(
        self,
        X: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        H: Tensor | None = None,
        C: Tensor | None = None,
        lambda_max: Tensor | float | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Take one step as `GConvGRU` does, and return the next `H` and `C`."""
        state, memory = self._step(X, edge_index, edge_weight, [H, C], lambda_max)
        return state, memory

    def sequence(
        self,
        X: Tensor,
        edge_index: EdgeIndex,
        edge_weight: EdgeWeight = None,
        H: Tensor | None = None,
        C: Tensor | None = None,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """As `GConvGRU.sequence`. Returns every step's `H`, and the last `(H, C)`."""
        outputs, state, memory = self._sequence(X, edge_index, edge_weight, [H, C])
        return outputs, (state, memory)

    def ragged(
        self,
        X: Sequence[Tensor],
        edge_index: Sequence[EdgeIndex],
        edge_weight: Sequence[EdgeWeight] | None = None,
        H: Sequence[Tensor | None] | None = None,
        C: Sequence[Tensor | None] | None = None,
    ) -> tuple[list[Tensor], tuple[list[Tensor], list[Tensor]]]:
        """As `GConvGRU.ragged`. Returns each sequence's outputs, and the lists of the last `(H, C)`."""
        outputs, state, memory = self._ragged(X, edge_index, edge_weight, [H, C])
        return outputs, (state, memory)


class DCRNN(_Gru):
    """Li et al.'s GRU on random walks along and against the edges, with the parameters of PGT's.

    An edge carries its weight's share of its source's degree. PGT's leaves the weight out of that share, and
    mixes up the degrees against the edges. So the two agree only if `K` is 1, or the graph is symmetric, has no
    weights and is sorted by source. The arguments are those of `GConvGRU`.
    """

    def __init__(
        self, in_channels: int, out_channels: int, K: int, bias: bool = True, *, precision: Precision | None = None
    ) -> None:
        super().__init__(in_channels, out_channels, K, bias, precision)
        sizes = (self.in_channels + self.out_channels, self.out_channels, self.K, bias)
        self.conv_x_z = _Diffusion(*sizes)
        self.conv_x_r = _Diffusion(*sizes)
        self.conv_x_h = _Diffusion(*sizes)

    def _form(self) -> Form:
        return Form(False, "diffusion", self.in_channels, self.out_channels, self.K, 1 if self.bias else 0)

    def _weights(self) -> list[Tensor]:
        filters = (self.conv_x_z, self.conv_x_r, self.conv_x_h)
        return [*(each.weight for each in filters), *(each.bias for each in filters if each.bias is not None)]

    def forward(
        self, X: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None, H: Tensor | None = None
    ) -> Tensor:
        """Take one step as `GConvGRU` does, and return the next state."""
        return self._step(X, edge_index, edge_weight, [H])[0]
