"""Graph recurrent layers for PyTorch, with the interface of PyTorch Geometric Temporal (PGT)."""

from . import _engines, _graphs
from ._layers import DCRNN, GConvGRU, GConvLSTM

__all__ = ["DCRNN", "GConvGRU", "GConvLSTM", "empty_cache"]


def empty_cache() -> None:
    """Give back the memory and the graphs that the layers keep for later calls.

    A device's memory goes once no result that has a gradient on it is left.
    """
    _graphs.forget()
    _engines.forget()
