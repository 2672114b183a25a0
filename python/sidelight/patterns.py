"""Patterns: each is one belief about how the side data ``c`` relates to the representation ``s``.

Give one, or a list, as an estimator's ``pattern``. A name such as ``"multi-task"`` stands for that
pattern with its defaults. All of them take the keywords of `Pattern`.

>>> import sidelight as sl
>>> sl.SideClassifier(pattern=[sl.patterns.MultiTask(clusters=32), sl.patterns.Irrelevance(columns=["site"])])
SideClassifier(pattern=[MultiTask(clusters=32), Irrelevance(columns=['site'])])
"""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._names import spell
from ._spec import Spec

__all__ = [
    "Direct",
    "Distance",
    "Distillation",
    "Irrelevance",
    "LabelDistance",
    "MultiTask",
    "MultiView",
    "MultiViewPrediction",
    "Pattern",
    "Propagation",
    "RoboticPriors",
    "Similarity",
    "Slack",
    "SlowFeatures",
    "Transformation",
]

_Columns = str | int | Sequence[str | int] | None
_Proximity = Literal["margin", "exponential", "gaussian"]


@dataclass(repr=False)
class Pattern(Spec):
    """What every pattern takes, by keyword.

    Parameters
    ----------
    columns : list of str or int, optional
        Its share of the side columns, by name or position. By default all.
    weight : float, optional
        The weight of its loss, where the main loss has 1. By default the losses are balanced.
    slice : slice or (start, stop), optional
        The part of the representation that it shapes. By default all.
    """

    _: KW_ONLY
    columns: _Columns = None
    weight: float | None = None
    slice: builtins.slice | Sequence[int] | None = None

    def _options(self) -> dict[str, Any]:
        units = self.slice
        if isinstance(units, builtins.slice | range):
            if units.stop is None or units.step not in (None, 1):
                raise ValueError(f"slice is {units}; give a start and a stop, and no step")
            units = (units.start or 0, units.stop)
        return {"name": self.name, **self.get_params(), "slice": units}


@dataclass(repr=False)
class Direct(Pattern):
    """The side data is an intermediate result, which the representation should equal.

    Parameters
    ----------
    clusters : int, optional
        Match the row's cluster among this many, from k-means on the side data.
    knowledge_transfer : int, optional
        Match this many fixed kernel features of the side data.
    with_inputs : bool, default=False
        Let the head see the inputs beside the representation.
    """

    name = "direct"
    clusters: int | None = None
    knowledge_transfer: int | None = None
    with_inputs: bool = False


@dataclass(repr=False)
class MultiTask(Pattern):
    """The side data is the output of a related task, which a second head predicts.

    Parameters
    ----------
    clusters : int, optional
        Predict the row's cluster among this many, from k-means on the side data.
    """

    name = "multi-task"
    clusters: int | None = None


@dataclass(repr=False)
class MultiView(Pattern):
    """The side data is another view of the row: CCA with a linear encoder, and deep CCA with a network.

    Parameters
    ----------
    hidden : list of int, optional
        The hidden layers of the side view's own encoder.
    dropout : float, default=0.0
        The share of those layers' units dropped in training.
    reconstruct : bool, default=False
        Also rebuild each view from its representation: a correlated autoencoder.
    unit_variance : bool, default=True
        Hold both views at unit variance. Without it only the main loss stops a collapse.
    """

    name = "multi-view"
    hidden: Sequence[int] | None = None
    dropout: float = 0.0
    reconstruct: bool = False
    unit_variance: bool = True


@dataclass(repr=False)
class MultiViewPrediction(Pattern):
    """The side data is another view, from which the same head predicts the label too.

    Parameters
    ----------
    hidden : list of int, optional
        The hidden layers of the side view's own encoder.
    """

    name = "multi-view-prediction"
    hidden: Sequence[int] | None = None


@dataclass(repr=False)
class Similarity(Pattern):
    """The side data says which rows are alike.

    Parameters
    ----------
    source : {"auto", "groups", "time", "neighbours", "listed", "labels"}, default="auto"
        Where the similar pairs come from.
    contrast : {"auto", "pairs", "labels", "variance"}, default="auto"
        What keeps all rows from mapping to one point.
    proximity : {"margin", "exponential", "gaussian"}, default="margin"
        The cost of a dissimilar pair at distance d: max(0, margin − d²), exp(−d) or exp(−d²).
    margin : float, default=1.0
        For "margin": the squared distance past which a dissimilar pair costs nothing.
    neighbours : int, default=10
        How many neighbours in side space are similar to a row.
    similar, dissimilar : array-like of shape (pairs, 2), optional
        Listed pairs. They name values of the pattern's one side column, a row id.
    """

    name = "similarity"
    source: Literal["auto", "groups", "time", "neighbours", "listed", "labels"] = "auto"
    contrast: Literal["auto", "pairs", "labels", "variance"] = "auto"
    proximity: _Proximity = "margin"
    margin: float = 1.0
    neighbours: int = 10
    similar: ArrayLike | None = None
    dissimilar: ArrayLike | None = None

    def _options(self) -> dict[str, Any]:
        return super()._options() | {
            "similar": _spelled(self.similar),
            "dissimilar": _spelled(self.dissimilar),
        }


@dataclass(repr=False)
class SlowFeatures(Pattern):
    """What matters changes slowly from a row to the next. It needs no side columns."""

    name = "slow-features"


@dataclass(repr=False)
class Distance(Pattern):
    """Distances between rows' side data are the distances that their representations should have."""

    name = "distance"


@dataclass(repr=False)
class Transformation(Pattern):
    """The side data is the action that leads from a row to the next of its sequence.

    Parameters
    ----------
    variant : {"predict", "reconstruct", "linear", "consistent"}, default="predict"
        Predict the action from both states; rebuild the next row from the shifted state; learn a
        linear map for each action; or give equal actions equal effects.
    difference : bool, default=False
        For "predict": the action is simply the difference of the two states.
    continuous : bool, optional
        For "consistent": weight two steps by how near their actions are. By default, if the actions
        take many values.
    local : bool, default=False
        For "consistent": also weight them by how near their states are.
    magnitude : bool, default=False
        For "consistent": compare only the lengths of the steps.
    proximity : {"gaussian", "margin", "exponential"}, default="gaussian"
        For "consistent": how nearness falls with distance.
    """

    name = "transformation"
    variant: Literal["predict", "reconstruct", "linear", "consistent"] = "predict"
    difference: bool = False
    continuous: bool | None = None
    local: bool = False
    magnitude: bool = False
    proximity: _Proximity = "gaussian"


@dataclass(repr=False)
class LabelDistance(Pattern):
    """Some mistakes cost more than others. Give costs or a hierarchy; it needs no side columns.

    Parameters
    ----------
    costs : array-like of shape (classes, classes), optional
        ``costs[i][j]`` is the cost of predicting class j for a row of class i.
    classes : list, optional
        The order of the classes in ``costs``. By default they are sorted, numbers by value.
    hierarchy : dict, optional
        The parent of each class, and of each parent that has one. A mistake costs the length of
        the path between the two classes.
    """

    name = "label-distance"
    costs: ArrayLike | None = None
    classes: Sequence[Any] | None = None
    hierarchy: Mapping[Any, Any] | None = None

    def _options(self) -> dict[str, Any]:
        parents = {spell(node): spell(up) for node, up in (self.hierarchy or {}).items() if up is not None}
        return super()._options() | {"classes": _spelled(self.classes), "hierarchy": parents}


@dataclass(repr=False)
class Irrelevance(Pattern):
    """The side data is a nuisance, such as who the subject is, which the prediction must not use."""

    name = "irrelevance"


@dataclass(repr=False)
class Slack(Pattern):
    """The side data says how hard a row is: SVM+, whose slack is a function of it.

    Parameters
    ----------
    cost : float, default=1.0
        The SVM's C: the weight of the slack in the objective.
    capacity : float, default=1.0
        The penalty on the slack function. The smaller it is, the freer the slack.
    side_kernel : bool, optional
        Whether the slack function has a Gaussian kernel. By default, if the encoder has.
    """

    name = "slack"
    cost: float = 1.0
    capacity: float = 1.0
    side_kernel: bool | None = None


@dataclass(repr=False)
class Distillation(Pattern):
    """The side data is the input of a better teacher, whose out-of-fold soft labels the model imitates.

    Parameters
    ----------
    teacher : {"side", "both"}, default="side"
        Whether the teacher sees the inputs too.
    temperature : float, optional
        Above 1 it softens the teacher's probabilities. By default, just enough that they say more than the
        class.
    imitation : float, default=1.0
        On a labelled row, the teacher's share of the target.
    """

    name = "distillation"
    teacher: Literal["side", "both"] = "side"
    temperature: float | None = None
    imitation: float = 1.0


@dataclass(repr=False)
class Propagation(Pattern):
    """Classes form clean clusters in side space, so labels spread along its nearest-neighbour graph.

    Parameters
    ----------
    neighbours : int, default=10
        Edges from each row.
    with_inputs : bool, default=False
        The graph uses the inputs too.
    with_side : bool, default=True
        The graph uses the side data; without it, the inputs alone.
    """

    name = "propagation"
    neighbours: int = 10
    with_inputs: bool = False
    with_side: bool = True


@dataclass(repr=False)
class RoboticPriors(Pattern):
    """A robot's state from actions, rewards and time, with no labels.

    The state changes slowly, equal actions have equal effects, and states differ where equal actions earn
    different rewards.

    Parameters
    ----------
    action : list of str or int, optional
        The side columns of the action that leads to the next row. By default all but the reward.
    reward : str or int, optional
        The side column of the reward that the action earns. By default the one named "reward".
    """

    name = "robotic-priors"
    action: _Columns = None
    reward: str | int | None = None


def _spelled(ids: Any) -> Any:
    return None if ids is None else np.frompyfunc(spell, 1, 1)(np.array(ids, dtype=object)).tolist()
