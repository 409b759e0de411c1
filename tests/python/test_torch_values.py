"""The values and gradients of halograph.torch, against dense equations and against PGT's fixtures."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from halograph.torch import DCRNN, GConvGRU, GConvLSTM, _engines
from safetensors.torch import load_file
from torch_reference import (
    LAYERS,
    NEEDS_GPU,
    assert_near,
    assert_same_function,
    dense_sequence,
    dense_step,
    flat,
    make,
    random_graph,
    ring,
)

FUSING = ["cpu-as-gpu", pytest.param("cuda", marks=NEEDS_GPU)]
FIXTURES = Path(__file__).parents[1] / "nn" / "pgt"

pytest_plugins = ["torch_reference"]


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def random_state(kind: Any, *shape: int, device: str = "cpu") -> list[Any]:
    return [torch.randn(shape, device=device, requires_grad=True) for _ in range(2 if kind is GConvLSTM else 1)]


@pytest.mark.parametrize(("name", "kind"), [("gconv-gru", GConvGRU), ("gconv-lstm", GConvLSTM)])
def test_pgts_weights_give_pgts_values_and_gradients(name: str, kind: Any, device: str) -> None:
    fixture = json.loads((FIXTURES / f"{name}.json").read_text())
    layer = kind(2, 3, K=3).to(device)
    layer.load_state_dict(load_file(FIXTURES / f"{name}.safetensors"))
    edges = torch.tensor(fixture["edges"], device=device).T
    x = torch.tensor(fixture["x"], device=device).view(3, 5, 2).requires_grad_()
    state: list[Any] = []
    for step in x:
        state = flat(layer(step, edges[:2].long(), edges[2], *state))
    state[0].square().sum().backward()
    found = {"y": state[0], "x": x.grad} | {key: value.grad for key, value in layer.named_parameters()}
    assert list(found) == list(fixture["expected"])
    assert_near([each.flatten() for each in found.values()], map(torch.tensor, fixture["expected"].values()))


def test_a_seed_gives_pgts_first_weights() -> None:
    # Each weight times its position, summed, in PGT 0.56.2.
    for kind, expected in ((GConvGRU, 7.31805), (GConvLSTM, -543.00598), (DCRNN, -375.44165)):
        torch.manual_seed(0)
        weights = torch.nn.utils.parameters_to_vector(kind(2, 3, 2).parameters()).detach()
        assert float(weights @ torch.arange(len(weights)).float()) == pytest.approx(expected, abs=1e-2)


@LAYERS
@pytest.mark.parametrize(("K", "batch", "bias"), [(1, (), True), (2, (2,), False), (4, (), True)])
def test_a_step(kind: Any, K: int, batch: tuple[int, ...], bias: bool, device: str) -> None:
    layer, graph = make(kind, 3, 5, K, bias=bias).to(device), random_graph(9, device)
    x = torch.randn(*batch, 9, 3, device=device, requires_grad=True)
    for state in ([], random_state(kind, *batch, 9, 5, device=device)):
        inputs = [x, *state, *layer.parameters()]
        assert_same_function(layer(x, *graph, *state), dense_step(layer, x, graph, state), inputs)


@LAYERS
@pytest.mark.parametrize("hidden", [32, 72])
@pytest.mark.parametrize("trained", range(4))
def test_gradients_of_only_some_inputs(kind: Any, hidden: int, trained: int, device: str) -> None:
    layer, graph = make(kind, 2, hidden, 2, bias=False, precision="tf32").to(device), ring(5, device)
    x, state = torch.randn(2, 5, 2, device=device), random_state(kind, 5, hidden, device=device)
    groups = [[x], state[:1], state[-1:], list(layer.parameters())]
    for tensor in flat(groups):
        tensor.requires_grad_(any(tensor is each for each in groups[trained]))
    expected, tolerance = dense_sequence(layer, x, [graph], state), 1e-5 if device == "cpu" else 5e-3
    assert_same_function(layer.sequence(x, *graph, *state), expected, groups[trained], tolerance)


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
@pytest.mark.parametrize("lambda_max", [None, 3.5])
def test_other_laplacians(normalization: str | None, lambda_max: float | None, device: str) -> None:
    layer, graph = make(GConvLSTM, 2, 4, 3, normalization).to(device), random_graph(8, device)
    x, state = torch.randn(8, 2, device=device), random_state(GConvLSTM, 8, 4, device=device)
    got = layer(x, *graph, *state, lambda_max and torch.tensor(lambda_max))
    assert_same_function(got, dense_step(layer, x, graph, state, lambda_max), [*state, *layer.parameters()])


@LAYERS
@pytest.mark.parametrize(("graphs", "batch"), [(1, ()), (1, (2,)), (4, ()), (4, (3,))])
def test_a_sequence(kind: Any, graphs: int, batch: tuple[int, ...], device: str) -> None:
    layer, each = make(kind, 3, 5, 3).to(device), [random_graph(7, device) for _ in range(graphs)]
    x = torch.randn(*batch, 4, 7, 3, device=device, requires_grad=True)
    state = random_state(kind, *batch, 7, 5, device=device)
    got = layer.sequence(x, *(each[0] if graphs == 1 else zip(*each)), *state)
    assert_same_function(got, dense_sequence(layer, x, each, state), [x, *state, *layer.parameters()])


@LAYERS
@pytest.mark.parametrize("lengths", [(2, 4, 1, 4), (3, 3, 3, 3)])
@pytest.mark.parametrize("changing", [False, True])
def test_a_ragged_batch(kind: Any, lengths: tuple[int, ...], changing: bool, device: str) -> None:
    layer, nodes = make(kind, 2, 4, 3).to(device), (5, 9, 3, 6)
    xs = [torch.randn(*shape, 2, device=device, requires_grad=True) for shape in zip(lengths, nodes)]
    graphs = [[random_graph(x.shape[1], device) for _ in range(len(x) if changing else 1)] for x in xs]
    states = [random_state(kind, count, 4, device=device) for count in nodes]
    inputs = [*xs, *flat(states[1:]), *layer.parameters()]
    states[0] = [None] * len(states[0])
    got = layer.ragged(xs, *zip(*(zip(*own) if changing else own[0] for own in graphs)), *zip(*states))
    expected = zip(*(dense_sequence(layer, *each) for each in zip(xs, graphs, states)))
    assert_same_function(got, list(expected), inputs)


def assert_was_fused(x: torch.Tensor, hops: str, resident: bool = True) -> None:
    fused = "fused and resident" if resident and x.is_cuda and x.shape[-2] <= 128 else "fused"
    assert _engines.engine_for(x.device, x.dtype, "tf32").counts()["path"] == f"{fused}, on {hops}"


@LAYERS
@pytest.mark.parametrize(("nodes", "hidden", "x_is_trained"), [(70, 32, False), (520, 20, True), (70, 72, False)])
@pytest.mark.parametrize("device", FUSING, indirect=True)
def test_fused_cells_on_tiles(kind: Any, nodes: int, hidden: int, x_is_trained: bool, device: str) -> None:
    tolerance = 1e-5 if device == "cpu" else 5e-3
    layer, graph = make(kind, 2, hidden, 3, precision="tf32").to(device), ring(nodes, device)
    x = torch.randn(2, 3, nodes, 2, device=device, requires_grad=x_is_trained)
    state = random_state(kind, 2, nodes, hidden, device=device)
    inputs = [*state, *layer.parameters(), *([x] if x_is_trained else [])]
    assert_same_function(layer.sequence(x, *graph, *state), dense_sequence(layer, x, [graph], state), inputs, tolerance)
    assert_was_fused(x, "tiles of the graph")

    xs, graphs = [x[0, :2, :11], x[1]], [ring(11, device), graph]
    expected = zip(*(dense_sequence(layer, x, [graph]) for x, graph in zip(xs, graphs)))
    assert_same_function(layer.ragged(xs, *zip(*graphs)), list(expected), inputs[len(state) :], tolerance)


@pytest.mark.parametrize("device", FUSING, indirect=True)
def test_a_laplacian_too_large_for_tiles(device: str) -> None:
    layer, x = make(GConvGRU, 2, 32, 3, precision="tf32").to(device), torch.randn(2, 3, 2, device=device) / 10
    # Each hop's entries fit, but those of two hops do not.
    graph = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1, 0.2, 0.04])
    assert_near(layer.sequence(x, *graph), dense_sequence(layer, x, [graph]), 1e-2)
    assert_was_fused(x, "sparse products", resident=False)


def test_a_large_graph_keeps_the_users_order_of_nodes(device: str) -> None:
    layer, (index, weight) = make(GConvGRU, 2, 3, 3).to(device), ring(50, device)
    x = torch.randn(2, 50, 2, device=device, requires_grad=True)
    names = torch.randperm(5000, device=device).view(100, 50)
    many = names[:, index].transpose(0, 1).flatten(1), weight.repeat(100)
    got = layer.sequence(x.repeat(1, 100, 1)[:, names.flatten().argsort()], *many)
    expected = dense_sequence(layer, x, [(index, weight)])
    assert_same_function([each[..., names[7], :] for each in got], expected, [x, *layer.parameters()])


@LAYERS
def test_gradcheck(kind: Any) -> None:
    layer, (index, weight) = make(kind, 1, 2, 2).double(), random_graph(3)
    x = torch.randn(2, 3, 1, dtype=torch.float64, requires_grad=True)
    state = [part.double() for part in random_state(kind, 3, 2)]

    def run(x: Any, *rest: Any) -> Any:
        return tuple(flat(layer.sequence(x, index, weight.double(), *rest[: len(state)])))

    assert torch.autograd.gradcheck(run, (x, *state, *layer.parameters()))


@LAYERS
def test_graphs_and_batches_that_are_empty(kind: Any, device: str) -> None:
    layer, none = make(kind, 2, 3, 3).to(device), torch.zeros(2, 0, dtype=torch.long)
    for shape in ((0, 2), (0, 4, 2), (4, 2)):
        output = flat(layer(torch.ones(shape, device=device), none))[0]
        assert output.shape == (*shape[:-1], 3)
        gradients = torch.autograd.grad(output.sum(), list(layer.parameters()))
        assert any(each.any() for each in gradients) == (shape[0] > 0)
    assert_near(output, dense_step(layer, torch.ones(4, 2), (none, torch.ones(0)), [])[0])
