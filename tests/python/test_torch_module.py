"""halograph.torch's layers among the rest of PyTorch."""

import copy
import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import halograph.torch
import pytest
import torch
import torch_processes
from halograph.torch import DCRNN, GConvGRU, GConvLSTM, _engines
from torch.utils.checkpoint import checkpoint
from torch_reference import (
    LAYERS,
    NEEDS_GPU,
    assert_near,
    assert_same_function,
    dense_sequence,
    dense_step,
    make,
    random_graph,
    ring,
)

REAL = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
pytest_plugins = ["torch_reference"]


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def small(device: str) -> tuple[Any, Any, Any]:
    return make(GConvGRU, 2, 4, 3).to(device), torch.randn(6, 2, device=device), random_graph(6, device)


def counts(x: Any, precision: Any = None) -> dict[str, Any]:
    return _engines.engine_for(x.device, x.dtype, precision).counts()


def test_passes_wait_in_any_order_and_may_be_retained(device: str) -> None:
    layer, x, graph = small(device)
    outputs = [layer(x * scale, *graph) for scale in (1, 2, 3)]
    for scale in (2, 1, 3, 2, 2):
        got = torch.autograd.grad(outputs[scale - 1].sum(), list(layer.parameters()), retain_graph=True)
        expected = dense_step(layer, x * scale, graph, [])[0]
        assert_near(got, torch.autograd.grad(expected.sum(), list(layer.parameters())))
    outputs[0].sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        outputs[0].sum().backward()


def test_weights_are_read_at_every_call(device: str) -> None:
    layer, x, graph = small(device)
    alive = layer(x, *graph)
    layer.conv_x_z.lins[1].weight.data.mul_(3)
    assert_same_function(layer(x, *graph), dense_step(layer, x, graph, []), list(layer.parameters()))
    layer.conv_x_h.bias = torch.nn.Parameter(torch.ones(4, device=device))
    assert_same_function(layer(x, *graph), dense_step(layer, x, graph, []), list(layer.parameters()))
    layer.conv_x_z.requires_grad_(False)
    layer(x, *graph).sum().backward()
    assert layer.conv_x_z.bias.grad is None and layer.conv_x_h.bias.grad.any() and alive.requires_grad


def test_without_gradients_nothing_is_kept(device: str) -> None:
    layer, x, graph = small(device)
    expected = layer(x, *graph).detach()
    gc.collect()
    before = counts(x)["live_bytes"]
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            got = layer(x.clone(), graph[0].clone(), graph[1].clone().requires_grad_())
        assert got.equal(expected) and not got.requires_grad and counts(x)["live_bytes"] == before
    got = checkpoint(layer, x, *graph, use_reentrant=False)
    assert counts(x)["live_bytes"] == before
    assert_same_function(got, dense_step(layer, x, graph, []), list(layer.parameters()))


@pytest.mark.parametrize("nodes", [7, 70])
def test_inputs_may_have_any_strides(nodes: int, device: str) -> None:
    layer, (index, weight) = make(DCRNN, 4, 8, 2, precision="tf32").to(device), ring(nodes, device)
    wide = torch.randn(1 + 16 * nodes, device=device, requires_grad=True)
    state = wide[1 : 1 + 8 * nodes].view(nodes, 8)
    graph = index.T.contiguous().T.int(), weight.repeat_interleave(2)[::2].double()
    for x in (wide[1:].view(4, 2 * nodes, 2).permute(2, 1, 0)[:, ::2], wide[3:7].expand(2, nodes, 4)):
        expected = dense_sequence(layer, x, [(index, weight)], [state])
        assert_same_function(layer.sequence(x, *graph, state), expected, [wide], 5e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_and_half_weights(dtype: Any, device: str) -> None:
    layer, x, graph = small(device)
    x = x.to(dtype).requires_grad_()
    with torch.autocast(device, dtype):
        got = layer(x, *graph)
    assert got.dtype == torch.float32
    assert_same_function(got, dense_step(layer, x, graph, []), [x], 3e-2)
    got = layer.to(dtype)(x, *graph)
    assert got.dtype == dtype
    assert_same_function(got, dense_step(layer, x, graph, []), [x, layer.conv_x_h.bias], 3e-2)


@LAYERS
def test_copies_are_independent(kind: Any, device: str) -> None:
    layer, (_, x, graph) = make(kind, 2, 4, 2).to(device), small(device)
    expected = layer(x, *graph)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_near(other(x, *graph), expected, 0)
        other(x, *graph)[0].sum().backward()
        assert all(
            mine.grad is None and its.grad is not None for mine, its in zip(layer.parameters(), other.parameters())
        )


@pytest.mark.parametrize("device", REAL, indirect=True)
def test_a_compiled_model(device: str) -> None:
    layer, x, graph = small(device)
    compiled = torch.compile(lambda x: layer(x.sin(), *graph).cos(), backend="eager")
    assert_same_function(compiled(x), dense_step(layer, x.sin(), graph, [])[0].cos(), list(layer.parameters()))


def test_threads_share_a_layer(device: str) -> None:
    layer, x, graph = small(device)

    def gradients(scale: int) -> Any:
        return torch.autograd.grad(layer(x * scale, *graph).sum(), list(layer.parameters()))

    with ThreadPoolExecutor(4) as pool:
        assert_near(list(pool.map(gradients, range(24))), [gradients(scale) for scale in range(24)], 0)


@NEEDS_GPU
def test_work_follows_the_current_stream() -> None:
    layer, x, graph = small("cuda")
    graph = graph[0].cpu(), graph[1].cpu()  # So that no call waits.
    expected = layer(x, *graph).square()
    gradients = torch.autograd.grad(expected.sum(), list(layer.parameters()))
    for stream in (torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.default_stream()):
        late = torch.zeros_like(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(20_000_000)
            got = layer(late.copy_(x), *graph).square()
            late = torch.zeros_like(x)
            assert_near([got, torch.autograd.grad(got.sum(), list(layer.parameters()))], [expected, gradients], 0)


@NEEDS_GPU
def test_precision_follows_torchs_switch() -> None:
    layer, x, graph = small("cuda")
    exact = layer(x, *graph)
    torch.set_float32_matmul_precision("high")
    try:
        assert counts(x) == counts(x, "tf32") != counts(x, "fp32")
        layer.precision = "fp32"
        assert layer(x, *graph).equal(exact)
    finally:
        torch.set_float32_matmul_precision("highest")
    with pytest.raises(TypeError, match="CPU only"):
        layer.double()(x.double(), *graph)


@NEEDS_GPU
def test_capture_is_refused() -> None:
    layer, x, (index, _) = small("cuda")
    index = index.cpu()
    expected = layer(x, index)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(Exception, match="being captured"):
        layer(x, index)
    assert layer(x, index).equal(expected)


@pytest.mark.parametrize("degree", [3, 3000])
def test_a_graph_is_known_by_its_contents(degree: int, device: str) -> None:
    layer, x, _ = small(device)
    index, weight = random_graph(6, device, degree)
    layer(x, index, weight)
    made = counts(x)["graphs_made"]
    layer(x, index, weight), layer(x, index.clone(), weight.clone())
    layer.sequence(x.expand(2, 6, 2), [index, index], weight)
    assert counts(x)["graphs_made"] == made
    # Neither of these moves a tensor's version.
    for change in (lambda: weight.data[::2].mul_(weight[::2] * 9), lambda: index.data[1, ::2].fill_(1)):
        change()
        assert_near(layer(x, index, weight), dense_step(layer, x, (index, weight), []))
    assert_near(layer(x, index), dense_step(layer, x, (index, torch.ones_like(weight)), []))
    assert counts(x)["graphs_made"] == made + 3


@pytest.mark.parametrize("device", REAL, indirect=True)
def test_steps_replay_and_memory_does_not_grow(device: str) -> None:
    halograph.torch.empty_cache()
    layer, x, graph = small(device)

    def train(steps: int, x: Any, next_graph: Any) -> dict[str, Any]:
        for _ in range(steps):
            layer(x, *next_graph()).sum().backward()
        return counts(x)

    warm, later = train(8, x, lambda: graph), train(8, x, lambda: graph)
    assert later == warm | {"replayed": warm["replayed"] + 16}
    # These fill the cache by their count of nodes.
    layer, x = GConvGRU(1, 1, 2).to(device), torch.ones(150_000, 1, device=device)
    warm, later = (train(steps, x, lambda: random_graph(6, device)) for steps in (8, 4))
    assert later["live_bytes"] <= 1.05 * warm["live_bytes"]
    halograph.torch.empty_cache()
    assert counts(x)["graphs_made"] == 0


@pytest.mark.parametrize("device", ["cpu-as-gpu", REAL[1]], indirect=True)
def test_a_loop_of_small_steps_replays(device: str) -> None:
    layer, x, graph = small(device)
    before, state = counts(x)["replayed"], None
    for _ in range(40):
        state = layer(x, *graph, state)
    expected = dense_sequence(layer, x.expand(40, 6, 2), [graph])[1]
    assert_same_function(state, expected, list(layer.parameters()))
    assert counts(x)["replayed"] >= before + 60


INDEX = torch.tensor([[0, 1], [1, 2]])
X = torch.ones(3, 2)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda _: GConvGRU(2, 4, 0), ValueError, "K must"),
        (lambda _: DCRNN(2, 4.0, 2), TypeError, "out_channels"),  # type: ignore[arg-type]
        (lambda _: GConvLSTM(2, 4, 2, "walk"), ValueError, "normalization"),
        (lambda _: GConvLSTM(2, 4, 2, precision="fp8"), ValueError, "precision"),  # type: ignore[arg-type]
        (lambda layer: layer(X.numpy(), INDEX), TypeError, "X must"),
        (lambda layer: layer(X.to_sparse(), INDEX), TypeError, "sparse"),
        (lambda layer: layer(X.T, INDEX), ValueError, r"\[nodes, 2\]"),
        (lambda layer: layer(X.double(), INDEX), TypeError, "float64"),
        (lambda layer: layer(X.to("meta"), INDEX), ValueError, "meta"),
        (lambda layer: layer.to("meta")(X.to("meta"), INDEX), ValueError, "meta"),
        (lambda layer: layer(X, INDEX.float()), TypeError, "edge_index"),
        (lambda layer: layer(X, INDEX[:1]), ValueError, "edge_index"),
        (lambda layer: layer(X, INDEX + 1), ValueError, "edge 1"),
        (lambda layer: layer(X, INDEX - 1), ValueError, "edge 0"),
        (lambda layer: layer.double()(X.double(), INDEX << 32, torch.ones(2)), ValueError, "edge 0"),
        (lambda layer: layer(X, INDEX, torch.ones(3)), ValueError, "edge_weight"),
        (lambda layer: layer(X, INDEX, torch.tensor([1, torch.nan])), ValueError, "edge 1"),
        (lambda layer: layer(X, INDEX, torch.tensor([-1, 1])), ValueError, "edge 0"),
        (lambda layer: layer(X, INDEX, torch.ones(2, requires_grad=True)), NotImplementedError, "edge_weight"),
        (lambda layer: layer(X, INDEX, None, torch.ones(2, 4)), ValueError, r"H must have shape \[3, 4\]"),
        (lambda layer: layer(X, INDEX, lambda_max=0), ValueError, "lambda_max"),
        (lambda layer: layer(X, INDEX).sum().backward(create_graph=True), NotImplementedError, "second"),
        (lambda layer: torch.jit.trace(layer, (X, INDEX)), NotImplementedError, "traced"),
        (lambda layer: layer.sequence(X[None][:0], INDEX), ValueError, "one step"),
        (lambda layer: layer.sequence(X[None], [INDEX, INDEX]), ValueError, "each of 1 steps"),
        (lambda layer: layer.ragged(X[None], [INDEX]), TypeError, "X must be a list"),
        (lambda layer: layer.ragged([X[None]], [INDEX + 1]), ValueError, "edge 1"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_misuse_is_refused_and_harms_nothing(call: Any, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        call(GConvGRU(2, 4, 2))
    layer, x, graph = small("cpu")
    assert_near(layer(x, *graph), dense_step(layer, x, graph, []))


@pytest.mark.parametrize("device", REAL, indirect=True)
def test_two_processes_train_as_one_does(device: str, tmp_path: Path) -> None:
    program = torch_processes.__file__
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", program, device, tmp_path], check=True, timeout=300)
    expected = torch_processes.train(device)
    for rank in range(2):
        assert_near(torch.load(tmp_path / f"{rank}.pt"), expected)


def test_a_pruned_weight_follows_its_mask_at_every_call() -> None:
    from torch.nn.utils import prune

    torch.manual_seed(0)
    x, edge_index = torch.randn(3, 2), torch.tensor([[0, 1, 2], [1, 2, 0]])
    pruned, plain = GConvGRU(2, 4, 2), GConvGRU(2, 4, 2)
    plain.load_state_dict(pruned.state_dict())
    term = prune.l1_unstructured(pruned.conv_x_h.lins[0], "weight", 0.5)
    for _ in range(2):
        with torch.no_grad():
            term.weight_orig += 1
            plain.conv_x_h.lins[0].weight.copy_(term.weight_orig * term.weight_mask)
        for layer in (pruned, plain):
            layer.zero_grad()
            layer(x, edge_index).sum().backward()
        torch.testing.assert_close(term.weight_orig.grad, plain.conv_x_h.lins[0].weight.grad * term.weight_mask)
