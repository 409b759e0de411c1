"""The models of docs/models.md as an expert would write them in PyTorch, for models.py.

Each takes features `[nodes, steps, batch, INPUTS]`, so that a hop needs no transpose, and the calendar's slots
`[steps, batch, 2]`. None computes what the forecast does not need, such as a skip connection's earlier steps.
"""

from collections.abc import Callable

import torch
from peers import HORIZON, STEPS, Graph, operators
from torch import Tensor, nn
from torch.nn import functional

INPUTS = 7
DAY_SLOTS = 288
SPARSE: list[Tensor] = []  # each matrix, and then its transpose


@torch.library.custom_op("peers::sparse_hop", mutates_args=())
def sparse_hop(x: Tensor, matrix: int) -> Tensor:
    """As an op of its own, it does not break the compiled graph."""
    return torch.empty_like(x, memory_format=torch.contiguous_format).addmm_(SPARSE[matrix], x.contiguous(), beta=0)


sparse_hop.register_fake(lambda x, matrix: x.new_empty(x.shape))
sparse_hop.register_autograd(
    lambda ctx, upstream: (sparse_hop(upstream, ctx.matrix ^ 1), None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "matrix", inputs[1]),
)


class Hops:
    """A filter's matrices: dense on a small graph, and otherwise for cuSPARSE."""

    def __init__(self, cell: str, graph: Graph) -> None:
        pairs = operators(cell, graph)
        self.dense = [matrix for matrix, _ in pairs if matrix.layout == torch.strided]
        self.first = len(SPARSE)
        SPARSE.extend(matrix for pair in pairs for matrix in pair)

    def __call__(self, which: int, x: Tensor) -> Tensor:
        rows = x.flatten(1)
        return (self.dense[which] @ rows if self.dense else sparse_hop(rows, self.first + 2 * which)).view(x.shape)


class Gated(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int = 1) -> None:
        super().__init__()
        self.starts = [tap * dilation for tap in range(kernel)]
        self.padding = -kernel * inputs % 4
        self.both = nn.Linear(kernel * inputs + self.padding, 2 * outputs)

    def halves(self, x: Tensor) -> tuple[Tensor, Tensor]:
        steps = x.shape[1] - self.starts[-1]
        taps = torch.cat([x[:, start : start + steps] for start in self.starts], -1)
        values, gates = self.both(functional.pad(taps, (0, self.padding))).chunk(2, -1)
        return values, gates.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        values, gates = self.halves(x)
        return (values + functional.pad(x[:, self.starts[-1] :], (0, values.shape[-1] - x.shape[-1]))) * gates


class Stgcn(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.hop = Hops("gconv-gru", graph)
        self.before = nn.ModuleList([Gated(INPUTS, 64, 3), Gated(64, 64, 3)])
        self.spatial = nn.ModuleList([nn.Linear(64, 3 * 16) for _ in range(2)])
        self.after = nn.ModuleList([Gated(16, 64, 3) for _ in range(2)])
        self.norms = nn.ModuleList([nn.LayerNorm(64) for _ in range(2)])
        self.last, self.head = Gated(64, 64, STEPS - 8), nn.Linear(64, HORIZON)

    def forward(self, x: Tensor, slots: Tensor) -> Tensor:
        for before, spatial, after, norm in zip(self.before, self.spatial, self.after, self.norms):
            # The product comes first, so that the hops are narrow.
            own, first, second = spatial(before(x)).chunk(3, -1)
            x = norm(after((own - second + self.hop(0, first + 2 * self.hop(0, second))).relu()))
        return self.head(self.last(x)[:, 0])


class GraphWaveNet(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.hop = Hops("dcrnn", graph)
        self.ends = nn.Parameter(torch.randn(2, graph.nodes, 10))
        self.start = nn.Linear(INPUTS, 32)
        self.temporal = nn.ModuleList([Gated(32, 32, 2, 1 + layer % 2) for layer in range(8)])
        self.spatial = nn.ModuleList([nn.Linear(7 * 32, 32) for _ in range(7)])
        self.norms = nn.ModuleList([nn.BatchNorm1d(32) for _ in range(7)])
        self.head = nn.Sequential(
            nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, HORIZON)
        )

    def forward(self, x: Tensor, slots: Tensor) -> Tensor:
        links = (self.ends[0] @ self.ends[1].T).relu().softmax(-1)
        x, skips = self.start(functional.pad(x, (0, 0, 0, 0, 13 - STEPS, 0))), []
        for layer, temporal in enumerate(self.temporal):
            values, gates = temporal.halves(x)
            h = values.tanh() * gates
            skips.append(h[:, -1])
            if layer == len(self.spatial):
                break
            terms = [h]
            for which in range(3):
                term = h
                for _ in range(2):
                    term = self.hop(which, term) if which < 2 else (links @ term.flatten(1)).view(h.shape)
                    terms.append(term)
            x = functional.dropout(self.spatial[layer](torch.cat(terms, -1)), 0.3) + x[:, -h.shape[1] :]
            x = self.norms[layer](x.flatten(0, 2)).view(x.shape)
        return self.head(torch.cat(skips, -1))


class Calendar(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.day, self.week = nn.Embedding(DAY_SLOTS, channels), nn.Embedding(7, channels)

    def forward(self, slots: Tensor) -> Tensor:
        return torch.cat([self.day(slots[..., 0]), self.week(slots[..., 1])], -1)


class Stid(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.series, self.calendar = nn.Linear(STEPS * INPUTS, 32), Calendar(32)
        self.nodes = nn.Parameter(torch.randn(graph.nodes, 1, 32))
        self.layers = nn.ModuleList(
            [nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.15), nn.Linear(128, 128)) for _ in range(3)]
        )
        self.head = nn.Linear(128, HORIZON)

    def forward(self, x: Tensor, slots: Tensor) -> Tensor:
        series = self.series(x.transpose(1, 2).flatten(2))
        h = torch.cat([series, self.nodes.expand_as(series), self.calendar(slots[-1]).expand(len(x), -1, -1)], -1)
        for layer in self.layers:
            h = h + layer(h)
        return self.head(h)


class Transformer(nn.Module):
    """Heads of 38 channels are widened to 40 in the weights, since the fused kernels need a multiple of 8."""

    def __init__(self, attention: torch.dtype) -> None:
        super().__init__()
        self.attention = attention
        self.project, self.out = nn.Linear(152, 3 * 4 * 40, bias=False), nn.Linear(4 * 40, 152)
        self.feed_forward = nn.Sequential(nn.Linear(152, 256), nn.ReLU(), nn.Linear(256, 152))
        self.first_norm, self.second_norm = nn.LayerNorm(152), nn.LayerNorm(152)

    def forward(self, x: Tensor) -> Tensor:
        """Along the first axis of `[length, others, channels]`."""
        queries, keys, values = self.project(x).to(self.attention).unflatten(-1, (3, 4, 40)).permute(2, 1, 3, 0, 4)
        heard = functional.scaled_dot_product_attention(queries, keys, values, scale=38**-0.5)
        x = self.first_norm(x + functional.dropout(self.out(heard.permute(2, 0, 1, 3).flatten(2).float()), 0.1))
        return self.second_norm(x + functional.dropout(self.feed_forward(x), 0.1))


class Staeformer(nn.Module):
    def __init__(self, graph: Graph, attention: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.inputs, self.calendar = nn.Linear(INPUTS, 24), Calendar(24)
        self.adaptive = nn.Parameter(torch.randn(graph.nodes, STEPS, 1, 80))
        self.over_time = nn.Sequential(*[Transformer(attention) for _ in range(3)])
        self.over_nodes = nn.Sequential(*[Transformer(attention) for _ in range(3)])
        self.head = nn.Linear(STEPS * 152, HORIZON)

    def forward(self, x: Tensor, slots: Tensor) -> Tensor:
        nodes, _, batch, _ = x.shape
        parts = [self.inputs(x), self.calendar(slots), self.adaptive]
        h = torch.cat([part.expand(nodes, STEPS, batch, -1).transpose(0, 1) for part in parts], -1)
        h = self.over_time(h.flatten(1, 2)).unflatten(1, (nodes, batch))
        h = self.over_nodes(h.transpose(0, 1).flatten(1, 2)).unflatten(1, (STEPS, batch))
        return self.head(h.transpose(1, 2).flatten(2))


MODELS: dict[str, Callable[[Graph], nn.Module]] = {
    "stgcn": Stgcn,
    "graph-wavenet": GraphWaveNet,
    "stid": Stid,
    "staeformer": Staeformer,
}
