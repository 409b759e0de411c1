"""A small training run that torchrun can start. Its processes share one device, so they talk by Gloo."""

import sys
from pathlib import Path

import torch
from halograph.torch import GConvGRU, GConvLSTM
from torch import Tensor, distributed, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder, self.head = GConvLSTM(2, 4, 2), GConvGRU(4, 4, 3), nn.Linear(4, 1)

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        state = None
        for step in self.encoder.sequence(x, index)[0].unbind(1):
            state = self.decoder(step, index, H=state)
        return self.head(state)


def train(device: str, rank: int = 0, ranks: int = 1) -> list[Tensor]:
    torch.manual_seed(0)
    model: nn.Module = Model().to(device)
    if ranks > 1:
        model = nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.SGD(model.parameters(), 0.5)
    index = torch.randint(6, (2, 20)).to(device)
    for _ in range(5):
        x, y = (each[rank::ranks].to(device) for each in (torch.randn(4, 3, 6, 2), torch.randn(4, 6, 1)))
        loss = (model(x, index) - y).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return [parameter.detach().cpu() for parameter in model.parameters()]


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    torch.save(train(sys.argv[1], rank, distributed.get_world_size()), Path(sys.argv[2]) / f"{rank}.pt")
    distributed.destroy_process_group()
