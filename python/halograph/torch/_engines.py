"""Chooses the library's engine for a call, and describes a layer to it."""

from functools import lru_cache
from typing import Literal, NamedTuple

import torch
from numpy.polynomial import Chebyshev, Polynomial

from .._core import cells

Precision = Literal["fp32", "tf32", "bf16"]

# For tests: the CPU then takes a GPU's path, slowly.
FUSES_ON_CPU = False


class Form(NamedTuple):
    """A layer without its weights. `basis` is a Laplacian's normalization, or "diffusion"."""

    lstm: bool
    basis: str | None
    inputs: int
    hidden: int
    K: int
    biases: int


def _torchs_precision() -> Precision:
    if torch.is_autocast_enabled("cuda"):
        return "bf16" if torch.get_autocast_dtype("cuda") == torch.bfloat16 else "tf32"
    matmul = torch.backends.cuda.matmul
    try:
        return "tf32" if matmul.fp32_precision == "tf32" else "fp32"
    except AttributeError:  # Before PyTorch 2.9.
        return "tf32" if matmul.allow_tf32 else "fp32"


@lru_cache(maxsize=32)
def _engine(gpu: int, precision: str, threads: int, fuses_on_cpu: bool) -> cells.Engine:
    return cells.Engine(gpu, cells.Precision[precision], threads, fuses_on_cpu)


def engine_for(device: torch.device, dtype: torch.dtype, precision: Precision | None) -> cells.Engine:
    threads = torch.get_num_threads()
    if device.type == "cpu":
        return _engine(-1, "fp64" if dtype == torch.float64 else "fp32", threads, FUSES_ON_CPU)
    if device.type != "cuda":
        raise ValueError(f"the layer runs on the CPU and on CUDA, but not on {device}")
    if dtype == torch.float64:
        raise TypeError(f"float64 runs on the CPU only: use float32 on {device}")
    return _engine(device.index, precision or _torchs_precision(), threads, False)


def _mixture(form: Form, scale: float) -> list[list[float]]:
    """PGT's terms are polynomials in one matrix, so each is a sum of the library's terms."""
    if form.basis == "diffusion":
        chain = [Polynomial([1]), Polynomial([0, 1])]
        while len(chain) < form.K:
            chain.append(Polynomial([0, 2]) * chain[-1] - 1)
        given = [(direction, term.coef) for direction in (0, 1) for term in chain[: form.K]]
    elif form.basis == "sym":
        if scale == 1:
            return []
        given = [(0, Chebyshev.basis(k)(Chebyshev([scale - 1, scale])).coef) for k in range(form.K)]
    else:
        given = [(0, Chebyshev.basis(k)(Polynomial([scale - 1, -scale])).coef) for k in range(form.K)]
    hops = form.K - 1
    mixture = [[0.0] * len(given) for _ in range(1 + hops * (1 if form.basis == "sym" else 2))]
    for column, (direction, shares) in enumerate(given):
        for hop, share in enumerate(shares):
            mixture[direction * hops + hop if hop else 0][column] = float(share)
    return mixture


@lru_cache(maxsize=256)
def layer_for(engine: cells.Engine, form: Form, scale: float) -> cells.Layer:
    """`scale` is what the Laplacian is multiplied by, against PGT's default."""
    return cells.Layer(
        engine,
        lstm=form.lstm,
        walks=form.basis != "sym",
        hops=form.K - 1,
        stacked=form.basis == "diffusion",
        inputs=form.inputs,
        hidden=form.hidden,
        biases=form.biases,
        mixture=_mixture(form, scale),
    )


def forget() -> None:
    layer_for.cache_clear()
    _engine.cache_clear()
