"""The layers' equations on dense matrices, read from a `state_dict`, and what their tests share.

PYTEST_DONT_REWRITE, since the tests import this before it is loaded for its fixture.
"""

from collections.abc import Sequence
from typing import Any

import pytest
import torch
from halograph.torch import DCRNN, GConvGRU, GConvLSTM, _engines
from torch import Tensor

LAYERS = pytest.mark.parametrize("kind", [GConvGRU, GConvLSTM, DCRNN])
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

Graph = tuple[Tensor, Tensor]


@pytest.fixture(params=["cpu", "cpu-as-gpu", pytest.param("cuda", marks=NEEDS_GPU)])
def device(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> str:
    monkeypatch.setattr(_engines, "FUSES_ON_CPU", request.param == "cpu-as-gpu")
    return request.param.removesuffix("-as-gpu")


def random_graph(nodes: int, device: str = "cpu", degree: int = 3) -> Graph:
    """Directed, with loops, repeated edges and nodes that lack edges in or out."""
    return torch.randint(nodes, (2, degree * nodes)).to(device), (0.5 + torch.rand(degree * nodes)).to(device)


def ring(nodes: int, device: str = "cpu") -> Graph:
    """Each node sends to the next three, under shuffled numbers."""
    names = torch.randperm(nodes)
    index = torch.cat([torch.stack([names, names.roll(-apart)]) for apart in (1, 2, 3)], 1)
    return index.to(device), (0.5 + torch.rand(3 * nodes)).to(device)


def make(kind: Any, *sizes: Any, **options: Any) -> Any:
    """With biases that are not 0."""
    layer = kind(*sizes, **options)
    for name, parameter in layer.named_parameters():
        if "bias" in name or name.startswith("b_"):
            torch.nn.init.uniform_(parameter, -0.3, 0.3)
    return layer


def flat(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [tensor for part in value for tensor in flat(part)]


def _inverse(degree: Tensor) -> Tensor:
    return torch.where(degree > 0, 1 / degree, 0)


def _convolve(layer: Any, name: str, x: Tensor, adjacency: Tensor, lambda_max: float | None) -> Tensor:
    own = {key.removeprefix(name + "."): value.cpu().double() for key, value in layer.named_parameters()}
    result = own.get("bias", 0)
    if isinstance(layer, DCRNN):
        for weights, edges in zip(own["weight"], (adjacency, adjacency.T)):
            walk, term = (edges * _inverse(edges.sum(1, keepdim=True))).T, x
            for k, weight in enumerate(weights):
                result = result + term @ weight
                term = walk @ term if k == 0 else 2 * walk @ term - x
        return result
    identity = torch.eye(len(adjacency), dtype=x.dtype)
    edges = adjacency * (1 - identity)
    inverse = _inverse(edges.sum(1, keepdim=True))
    laplacian = {
        "sym": identity - inverse.sqrt() * edges * inverse.sqrt().T,
        "rw": identity - inverse * edges,
        None: edges.sum(1).diag() - edges,
    }[layer.normalization]
    matrix = (2 * laplacian / (lambda_max or 2 * laplacian.max()) - identity).T
    terms = [x, matrix @ x]
    for k in range(layer.K):
        result = result + terms[k] @ own[f"lins.{k}.weight"].T
        terms.append(2 * matrix @ terms[-1] - terms[-2])
    return result


def dense_step(layer: Any, x: Tensor, graph: Graph, state: Sequence[Any], lambda_max: float | None = None) -> Any:
    """The next state, as a list, in float64 on the CPU."""
    x, nodes = x.cpu().double(), x.shape[-2]
    zeros = x.new_zeros(*x.shape[:-1], layer.out_channels)
    h, c = (zeros if part is None else part.cpu().double() for part in [*state, None, None][:2])
    adjacency = x.new_zeros(nodes, nodes).index_put(tuple(graph[0].cpu()), graph[1].cpu().double(), accumulate=True)

    def product(gate: str, of: Tensor) -> Tensor:
        if isinstance(layer, DCRNN):
            return _convolve(layer, f"conv_x_{gate}", torch.cat([x, of], -1), adjacency, None)
        from_x = _convolve(layer, f"conv_x_{gate}", x, adjacency, lambda_max)
        return from_x + _convolve(layer, f"conv_h_{gate}", of, adjacency, lambda_max)

    if not isinstance(layer, GConvLSTM):
        update = product("z", h).sigmoid()
        return [update * h + (1 - update) * product("h", product("r", h).sigmoid() * h).tanh()]

    def gate(name: str, memory: Tensor) -> Tensor:
        peephole, bias = (getattr(layer, start + name).cpu() for start in ("w_c_", "b_"))
        return (product(name, h) + peephole * memory + bias).sigmoid()

    c = gate("f", c) * c + gate("i", c) * (product("c", h) + layer.get_parameter("b_c").cpu()).tanh()
    return [gate("o", c) * c.tanh(), c]


def dense_sequence(layer: Any, x: Tensor, graphs: Sequence[Graph], state: Sequence[Any] = ()) -> list[Tensor]:
    outputs = []
    for step, each in enumerate(x.unbind(-3)):
        state = dense_step(layer, each, graphs[step % len(graphs)], state)
        outputs.append(state[0])
    return [torch.stack(outputs, -3), *state]


def assert_near(got: Any, expected: Any, tolerance: float = 1e-5) -> None:
    """Relative to each tensor's largest element."""
    for mine, theirs in zip(flat(got), flat(expected), strict=True):
        bound = tolerance * max(float(theirs.detach().abs().max()), 1e-3)
        torch.testing.assert_close(mine.cpu().double(), theirs.cpu().double(), rtol=0, atol=bound)


def assert_same_function(got: Any, expected: Any, inputs: Sequence[Tensor], tolerance: float = 1e-5) -> None:
    """The same values, and the same gradients for random upstream ones."""
    assert_near(got, expected, tolerance)
    upstream = [torch.randn(each.shape) for each in flat(got)]

    def gradients(outputs: list[Tensor]) -> Any:
        return torch.autograd.grad(outputs, inputs, [up.to(each) for up, each in zip(upstream, outputs)])

    assert_near(gradients(flat(got)), gradients(flat(expected)), tolerance)
