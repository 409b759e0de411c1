"""Hand-tuned PyTorch layers for breadth.py. Each takes every step's input, and gives every step's output."""

from dataclasses import dataclass

import torch
from peers import Graph, Propagate, operator, operators
from torch import Tensor, nn


@dataclass(frozen=True)
class Case:
    cell: str
    graph: str
    batch: int = 1
    hidden: int = 64
    hops: int = 2
    layers: int = 1
    inputs: int = 2
    mode: str = "train"
    precision: str = "tf32"


def glorot(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) / shape[-2] ** 0.5)


class FilterLayer(nn.Module):
    """A GRU or LSTM on a graph filter. Dense parts are compiled, and so is all of a dense step."""

    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.case, self.lstm, self.gcn = case, case.cell == "gconv-lstm", case.cell == "tgcn"
        if self.gcn:
            loops = torch.arange(graph.nodes, device=graph.weight.device).expand(2, -1)
            index, weight = (
                torch.cat([graph.edge_index, loops], 1),
                torch.cat([graph.weight, torch.ones_like(loops[0])]),
            )
            scale = weight.new_zeros(graph.nodes).index_add_(0, index[1], weight).rsqrt()
            supports = [operator(index[1], index[0], scale[index[0]] * weight * scale[index[1]], graph.nodes)]
        else:
            supports = operators("gconv-gru" if case.cell.startswith("gconv") else "dcrnn", graph)
        if dtype == torch.bfloat16 and graph.weight.is_cpu:  # which has no sparse product in it
            supports = [(a.to_dense(), b.to_dense()) for a, b in supports]
        self.supports = [(a.to(dtype), b.to(dtype)) for a, b in supports]
        self.dense = supports[0][0].layout == torch.strided
        terms = 1 if self.gcn else 1 + case.hops * len(supports)
        self.padding = -terms * (inputs + case.hidden) % 8
        width = terms * (inputs + case.hidden) + self.padding
        columns = [4 * case.hidden] if self.lstm else [2 * case.hidden, case.hidden]
        self.weights = nn.ParameterList([glorot(width, count) for count in columns])
        self.biases = nn.ParameterList([nn.Parameter(torch.zeros(count)) for count in columns])
        if self.lstm:
            self.biases.append(nn.Parameter(torch.zeros(3, case.hidden)))
        for name in ["advance"] if self.dense else ["gates", "blend", "memorise"]:
            setattr(self, name, torch.compile(getattr(self, name), dynamic=False))

    def hop(self, support: tuple[Tensor, Tensor], x: Tensor) -> Tensor:
        return (support[0] @ x.flatten(1)).view_as(x) if self.dense else Propagate.apply(*support, x)

    def expand(self, x: Tensor) -> list[Tensor]:
        if self.gcn:
            return [self.hop(self.supports[0], x)]
        terms = [x]
        for support in self.supports:
            term = x
            for _ in range(self.case.hops):
                terms.append(term := self.hop(support, term))
        return terms

    def gates(self, x: Tensor, terms: list[Tensor], h: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        update, reset = torch.sigmoid(torch.cat([*terms, x], -1) @ weight + bias).chunk(2, -1)
        return update, reset * h

    def blend(self, x: Tensor, terms: list[Tensor], h: Tensor, update: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.lerp(torch.tanh(torch.cat([*terms, x], -1) @ weight + bias), h, update)

    def memorise(
        self, x: Tensor, terms: list[Tensor], c: Tensor, weight: Tensor, bias: Tensor, peep: Tensor
    ) -> tuple[Tensor, Tensor]:
        i, g, f, o = (torch.cat([*terms, x], -1) @ weight + bias).chunk(4, -1)
        c = torch.sigmoid(f + peep[1] * c) * c + torch.sigmoid(i + peep[0] * c) * torch.tanh(g)
        return torch.sigmoid(o + peep[2] * c) * torch.tanh(c), c

    def advance(
        self, x: Tensor, h: Tensor, c: Tensor, weights: list[Tensor], biases: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        if self.lstm:
            return self.memorise(x, self.expand(h), c, weights[0], *biases)
        update, kept = self.gates(x, self.expand(h), h, weights[0], biases[0])
        return self.blend(x, self.expand(kept), h, update, weights[1], biases[1]), c

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        terms = torch.cat(self.expand(torch.stack(steps, 2)), -1).movedim(2, 0)
        weights, biases = ([part.to(terms.dtype) for part in parts] for parts in (self.weights, self.biases))
        h = terms.new_zeros(*terms.shape[1:3], self.case.hidden)
        c, states = h.clone() if self.lstm else terms.new_zeros(()), []
        for x in nn.functional.pad(terms, (0, self.padding)).contiguous().unbind():
            h, c = self.advance(x, h, c, weights, biases)
            states.append(h)
        return states


class AgcrnLayer(nn.Module):
    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.hidden, self.embedding = case.hidden, nn.Parameter(torch.randn(graph.nodes, 10))
        self.pools = nn.ParameterList([glorot(10, 2 * (inputs + case.hidden), k * case.hidden) for k in (2, 1)])
        self.biases = nn.ParameterList([nn.Parameter(torch.zeros(10, k * case.hidden)) for k in (2, 1)])
        self.compiled = torch.compile(self.advance, dynamic=False)

    def advance(self, x: Tensor, h: Tensor, links: Tensor, weights: list[Tensor], biases: list[Tensor]) -> Tensor:
        def transform(k: int, both: Tensor) -> Tensor:
            return torch.cat([both, (links @ both.flatten(1)).view_as(both)], -1) @ weights[k] + biases[k]

        update, reset = torch.sigmoid(transform(0, torch.cat([x, h], -1))).chunk(2, -1)
        return torch.lerp(torch.tanh(transform(1, torch.cat([x, reset * h], -1))), h, update)

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        e = self.embedding
        links = torch.softmax(torch.relu(e @ e.T), -1)
        weights, biases = (
            [torch.einsum("nd,dio->nio", e, pool) for pool in self.pools],
            [(e @ b)[:, None] for b in self.biases],
        )
        h = steps[0].new_zeros(*steps[0].shape[:2], self.hidden)
        return [h := self.compiled(x, h, links, weights, biases) for x in steps]


class AttentionLayer(nn.Module):
    """The manual's own cell: graph attention for the gates, a linear candidate."""

    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.hidden, both = case.hidden, inputs + case.hidden
        self.source, self.target = graph.edge_index[:, graph.edge_index[1].argsort()]
        self.both, self.candidate = nn.Linear(both, 4 * case.hidden), nn.Linear(both, case.hidden)
        self.ends = glorot(2 * case.hidden, 2)
        self.compiled = torch.compile(self.advance, dynamic=False)

    def advance(self, x: Tensor, h: Tensor) -> Tensor:
        z, root = self.both(torch.cat([x, h], -1)).chunk(2, -1)
        scores = z @ self.ends
        raw = nn.functional.leaky_relu(scores[self.source, :, 0] + scores[self.target, :, 1], 0.2)
        top = torch.full_like(scores[..., 0], -1e30).index_reduce(0, self.target, raw.detach(), "amax")
        share = (raw - top[self.target]).exp()
        share = share / torch.zeros_like(top).index_add(0, self.target, share)[self.target]
        update, reset = torch.sigmoid(root.index_add(0, self.target, share[..., None] * z[self.source])).chunk(2, -1)
        return torch.lerp(torch.tanh(self.candidate(torch.cat([x, reset * h], -1))), h, update)

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        h = steps[0].new_zeros(*steps[0].shape[:2], self.hidden)
        return [h := self.compiled(x, h) for x in steps]


def dense_matrix(graph: Graph, kind: str) -> Tensor:
    """GCN's matrix, or the mean over the edges into each node."""
    source, target = graph.edge_index
    matrix = graph.weight.new_zeros(graph.nodes, graph.nodes).index_put_((target, source), graph.weight)
    if kind == "mean":
        return matrix / (matrix != 0).sum(1, keepdim=True).clamp(min=1)
    matrix += torch.eye(graph.nodes, device=matrix.device)
    return matrix.sum(1, keepdim=True).rsqrt() * matrix * matrix.sum(0).rsqrt()


def hop(matrix: Tensor, x: Tensor) -> Tensor:
    """On `[nodes, ...]`."""
    return (matrix @ x.flatten(1)).view_as(x)


class A3TgcnLayer(nn.Module):
    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.cell = FilterLayer(Case("tgcn", case.graph, hidden=case.hidden), graph, inputs, dtype)
        self.attention, self.score = nn.Linear(case.hidden, case.hidden), glorot(case.hidden, 1)
        self.compiled = torch.compile(self.running_means, dynamic=False)

    def running_means(self, states: list[Tensor]) -> list[Tensor]:
        mean, total, means = torch.zeros_like(states[0]), torch.zeros_like(states[0][..., :1]), []
        for h in states:
            weight = (torch.tanh(self.attention(h)) @ self.score).exp()
            total = total + weight
            means.append(mean := mean + weight / total * (h - mean))
        return means

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        return self.compiled(self.cell(steps))


class EvolveLayer(nn.Module):
    """EvolveGCN-O. Its weights do not depend on the sample, so they evolve once."""

    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.matrix, self.start = dense_matrix(graph, "gcn"), glorot(case.hidden, inputs)
        self.gates, self.candidate = nn.Linear(2 * inputs, 2 * inputs), nn.Linear(2 * inputs, inputs)
        self.compiled = torch.compile(self.advance, dynamic=False)

    def advance(self, heard: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        update, reset = torch.sigmoid(self.gates(torch.cat([w, w], -1))).chunk(2, -1)
        w = torch.lerp(torch.tanh(self.candidate(torch.cat([w, reset * w], -1))), w, update)
        return torch.relu(heard @ w.T), w

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        w, outputs = self.start.clone(), []
        for heard in hop(self.matrix, torch.stack(steps, 1)).movedim(1, 0).contiguous().unbind():
            y, w = self.compiled(heard, w)
            outputs.append(y)
        return outputs


class LrgcnLayer(nn.Module):
    """With one type of edge, its weights come to those of an LSTM on one hop of the mean."""

    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.hidden, self.matrix = case.hidden, dense_matrix(graph, "mean")
        self.padding = -2 * inputs % 8
        self.linear = nn.Linear(2 * (inputs + case.hidden) + self.padding, 4 * case.hidden)
        self.compiled = torch.compile(self.advance, dynamic=False)

    def advance(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        i, g, f, o = self.linear(torch.cat([h, hop(self.matrix, h), x], -1)).chunk(4, -1)
        c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
        return torch.sigmoid(o) * torch.tanh(c), c

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        x = torch.stack(steps, 1)
        terms = nn.functional.pad(torch.cat([x, hop(self.matrix, x)], -1), (0, self.padding))
        h = x.new_zeros(*steps[0].shape[:2], self.hidden)
        c, states = h.clone(), []
        for own in terms.movedim(1, 0).contiguous().unbind():
            h, c = self.compiled(own, h, c)
            states.append(h)
        return states


def through_lstm(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """cuDNN's LSTM over `[steps, nodes, batch, channels]`."""
    return lstm(x.flatten(1, 2))[0].unflatten(1, x.shape[1:3])


class DyGrLayer(nn.Module):
    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.width, self.matrix = max(inputs, case.hidden), dense_matrix(graph, "mean")
        self.rounds = glorot(case.hops, self.width, self.width)
        self.heard, self.own = nn.Linear(self.width, 3 * self.width), nn.Linear(self.width, 3 * self.width)
        self.lstm = nn.LSTM(self.width, case.hidden)
        self.compiled = torch.compile(self.encode, dynamic=False)

    def encode(self, x: Tensor) -> Tensor:
        z = nn.functional.pad(x, (0, self.width - x.shape[-1]))
        for weight in self.rounds:
            (r, u, n), (r2, u2, n2) = self.heard(hop(self.matrix, z @ weight)).chunk(3, -1), self.own(z).chunk(3, -1)
            z = torch.lerp(torch.tanh(n + torch.sigmoid(r + r2) * n2), z, torch.sigmoid(u + u2))
        return z.movedim(1, 0).contiguous()

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        return list(through_lstm(self.lstm, self.compiled(torch.stack(steps, 1))).unbind())


class MpnnLayer(nn.Module):
    def __init__(self, case: Case, graph: Graph, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.outputs, self.matrix = 2 * case.hidden + inputs, dense_matrix(graph, "gcn")
        self.linears = nn.ModuleList([nn.Linear(inputs, case.hidden), nn.Linear(case.hidden, case.hidden)])
        self.scales, self.shifts = nn.Parameter(torch.ones(2, case.hidden)), nn.Parameter(torch.zeros(2, case.hidden))
        self.lower, self.upper = nn.LSTM(2 * case.hidden, case.hidden), nn.LSTM(case.hidden, case.hidden)
        self.compiled = torch.compile(self.encode, dynamic=False)

    def encode(self, x: Tensor) -> Tensor:
        heard = []
        for linear, scale, shift in zip(self.linears, self.scales, self.shifts):
            x = torch.relu(linear(hop(self.matrix, x)))
            variance, mean = torch.var_mean(x, (0, 2), correction=0, keepdim=True)
            heard.append(x := nn.functional.dropout((x - mean) * (variance + 1e-5).rsqrt() * scale + shift, 0.5))
        return torch.cat(heard, -1).movedim(1, 0).contiguous()

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        first = through_lstm(self.lower, self.compiled(torch.stack(steps, 1)))
        second = through_lstm(self.upper, first)
        return [torch.cat(parts, -1) for parts in zip(first.unbind(), second.unbind(), steps)]


LAYERS: dict[str, type[nn.Module]] = {
    "agcrn": AgcrnLayer,
    "own-attention": AttentionLayer,
    "a3tgcn": A3TgcnLayer,
    "evolvegcn-o": EvolveLayer,
    "lrgcn": LrgcnLayer,
    "dygrencoder": DyGrLayer,
    "mpnn-lstm": MpnnLayer,
}
