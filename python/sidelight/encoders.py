"""Encoders: the map from a row to its representation.

Give one as an estimator's ``encoder``. The names ``"linear"``, ``"kernel"``, ``"dense"`` and ``"conv"``
stand for these with their defaults, and a `torch.nn.Module` works too.

>>> import sidelight as sl
>>> sl.SideRegressor(encoder=sl.encoders.Dense([64, 8], dropout=0.1))
SideRegressor(encoder=Dense(widths=[64, 8], dropout=0.1))
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._spec import Spec

__all__ = ["Conv", "Dense", "Encoder", "Kernel", "Linear"]


@dataclass(repr=False)
class Encoder(Spec):
    """The base of the built-in encoders."""

    def _options(self) -> dict[str, Any]:
        return {"kind": self.name, **self.get_params()}


@dataclass(repr=False)
class Linear(Encoder):
    """One affine map. Where the pattern has a closed form, no training is needed.

    Parameters
    ----------
    width : int, optional
        The width of the representation. By default, what the patterns need.
    """

    name = "linear"
    width: int | None = None


@dataclass(repr=False)
class Kernel(Encoder):
    """Gaussian-kernel similarities to centres among the training rows, then an affine map.

    Parameters
    ----------
    width : int, optional
        The width of the representation. By default, what the patterns need.
    landmarks : int, default=400
        The most centres to compare a row with. Each is the mean of five or more training rows.
    bandwidth : float, default=1.0
        The kernel's length scale, as a multiple of the usual one for the data.
    """

    name = "kernel"
    width: int | None = None
    landmarks: int = 400
    bandwidth: float = 1.0


@dataclass(repr=False)
class Dense(Encoder):
    """Dense layers, each with a ReLU and dropout.

    Parameters
    ----------
    widths : list of int, default=(128, 64)
        The width of each layer. The last is the representation's.
    dropout : float, default=0.0
        The chance that a layer's output is dropped in training.
    """

    name = "dense"
    widths: Sequence[int] = (128, 64)
    dropout: float = 0.0


@dataclass(repr=False)
class Conv(Encoder):
    """For images: convolutions, each with a ReLU and 2 × 2 max-pooling, then one dense layer.

    Parameters
    ----------
    filters : list of int, default=(32, 32)
        The number of filters in each convolution.
    kernel : int, default=5
        The height and width of a filter.
    width : int, default=32
        The width of the representation.
    dropout : float, default=0.5
        The chance that an input or output of the dense layer is dropped in training.
    shift : int, default=0
        In training, each image moves at random by up to this many pixels along each axis.
    """

    name = "conv"
    filters: Sequence[int] = (32, 32)
    kernel: int = 5
    width: int = 32
    dropout: float = 0.5
    shift: int = 0
