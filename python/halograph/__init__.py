"""Temporal graph neural networks on one GPU or many."""

from ._core import __version__

__all__ = ["__version__"]
