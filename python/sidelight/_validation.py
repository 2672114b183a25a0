"""A splitter and a scorer for scikit-learn's tools, for data in which most rows have no label.

>>> import numpy as np, sidelight as sl
>>> from sklearn.model_selection import cross_val_score
>>> rng = np.random.default_rng(0)
>>> X = rng.normal(size=(200, 3))
>>> y = np.where(np.arange(200) < 40, X[:, 0] > 0, np.nan)
>>> model = sl.SideClassifier(pattern="direct", encoder="linear")
>>> scores = cross_val_score(
...     model, X, y, cv=sl.LabelledKFold(4), scoring=sl.LabelledScorer("roc_auc"), params={"side": X[:, :1]}
... )
>>> bool(scores.mean() > 0.95)
True
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.utils import _safe_indexing, check_consistent_length, get_tags
from sklearn.utils.metadata_routing import MetadataRequest

from ._names import MISSING, as_vector, code, distinct, is_given, look_up, restore
from ._targets import split_targets


def labelled_rows(y: Any) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Return the rows that have a label, and those labels in a type that scikit-learn's metrics take."""
    coded, originals = code(*distinct(as_vector(y, "y")))
    rows = np.flatnonzero(coded.codes != MISSING)
    if not len(rows):
        raise ValueError("no row has a label; in cross-validation, use cv=sidelight.LabelledKFold()")
    # scikit-learn takes no decimals.
    return rows, restore(coded.levels, coded.kind, {} if coded.kind == "float" else originals)[
        coded.codes[rows]
    ]


class LabelledKFold(BaseCrossValidator):
    """K folds of the labelled rows. Rows without a label are never tested, and train in every fold.

    With ``groups``, no group is on both sides: a tested group's unlabelled rows are left out too. Pass the
    task ids as ``groups`` to test on whole tasks.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    stratify : bool or "auto", default="auto"
        Whether each fold keeps the shares of the classes. "auto" does so if every distinct label
        occurs at least twice and one of them ``n_splits`` times.
    shuffle : bool, default=True
        Whether to deal the rows, or the groups, at random.
    random_state : int or None, default=0
        The seed of the shuffle.

    Examples
    --------
    >>> y = ["a", None, "b", "a", None, "b"]
    >>> for train, test in LabelledKFold(2, shuffle=False).split(range(6), y):
    ...     print(train, test)
    [1 3 4 5] [0 2]
    [0 1 2 4] [3 5]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        stratify: bool | str = "auto",
        shuffle: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.n_splits = n_splits
        self.stratify = stratify
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Yield the training rows and the test rows of each fold."""
        check_consistent_length(X, y, groups)
        if targets := split_targets(y):
            # Rows that have labels of the same targets are dealt evenly, as a class is.
            given = np.column_stack([is_given(own, "y") for own in targets.values()])
            classes = np.where(
                given.any(axis=1), np.unique(given, axis=0, return_inverse=True)[1].ravel(), MISSING
            )
        else:
            classes = distinct(as_vector(y, "y"))[1]
        rows = np.flatnonzero(classes != MISSING)
        if len(rows) < self.n_splits:
            raise ValueError(f"{len(rows)} rows have a label, too few for {self.n_splits} folds")
        # A row without a group is a group of its own.
        group = np.arange(len(classes))
        if groups is not None:
            names, codes = distinct(as_vector(groups, "groups"))
            group = np.where(codes == MISSING, len(names) + group, look_up(np.arange(len(names)), codes, 0))
        folds = self._folds(np.unique(classes[rows], return_counts=True)[1], grouped=groups is not None)
        for _, tested in folds.split(rows, classes[rows], None if groups is None else group[rows]):
            yield np.flatnonzero(~np.isin(group, group[rows[tested]])), rows[tested]

    def _folds(self, counts: NDArray[np.intp], grouped: bool) -> Any:
        if self.stratify not in (True, False, "auto"):
            raise ValueError(f'stratify is {self.stratify!r}; use True, False or "auto"')
        classes = counts.min() > 1 and counts.max() >= self.n_splits
        stratify = classes if self.stratify == "auto" else self.stratify
        plain, by_group = (StratifiedKFold, StratifiedGroupKFold) if stratify else (KFold, GroupKFold)
        seed = self.random_state if self.shuffle else None
        return (by_group if grouped else plain)(self.n_splits, shuffle=self.shuffle, random_state=seed)


class LabelledScorer:
    """Any scikit-learn scorer, applied to the rows that have a label, and averaged over several targets.

    With metadata routing on, it asks for ``task`` and ``exposure`` and passes them to the model's
    predictions, which scikit-learn's own scorers do not do.

    Parameters
    ----------
    scoring : str or callable
        A scorer's name, such as "roc_auc", or what `sklearn.metrics.make_scorer` returns.
    """

    def __init__(self, scoring: str | Callable[..., float]) -> None:
        self.scoring = scoring
        self._scorer = get_scorer(scoring)

    def __repr__(self) -> str:
        return f"LabelledScorer({self.scoring!r})"

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        task: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> float:
        """Score a fitted estimator. It predicts all rows, since a new task is known by its rows."""
        check_consistent_length(X, y, task, sample_weight, exposure)
        by_row = {name: own for name, own in [("task", task), ("exposure", exposure)] if own is not None}
        targets = enumerate((split_targets(y) or {}).values())
        labelled: dict[int | None, Any] = {target: own for target, own in targets if is_given(own, "y").any()}
        scores = []
        for target, column in (labelled or {None: y}).items():
            rows, labels = labelled_rows(column)
            weights = {} if sample_weight is None else {"sample_weight": _safe_indexing(sample_weight, rows)}
            scores.append(self._scorer(_OnRows(estimator, rows, by_row, target), X, labels, **weights))
        return float(np.mean(scores))

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``task`` and ``exposure``, and for ``sample_weight`` if the wrapped scorer does."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="task", alias=True)
        request.score.add_request(param="exposure", alias=True)
        inner = getattr(self._scorer, "get_metadata_routing", None)
        weighted = inner().score.requests.get("sample_weight") if inner else None
        request.score.add_request(param="sample_weight", alias=weighted)
        return request

    def _accept_sample_weight(self) -> bool:
        # What a search asks, with routing off, before it passes the weights of fit to its scorer.
        return bool(getattr(self._scorer, "_accept_sample_weight", bool)())


class _OnRows(BaseEstimator):
    """A fitted estimator that is told the tasks, and answers for some of the rows, of one target."""

    def __init__(
        self, estimator: Any, rows: NDArray[np.intp], by_row: dict[str, Any], target: int | None
    ) -> None:
        self.estimator, self.rows, self.by_row, self.target = estimator, rows, by_row, target

    def _own(self, answer: Any) -> Any:
        if self.target is None:
            return answer
        return answer[self.target] if isinstance(answer, list) else answer[:, self.target]

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.estimator, name)
        if not name.startswith(("predict", "decision_function")):
            return self._own(found) if name == "classes_" else found

        @wraps(found)
        def on_rows(X: Any) -> Any:
            return self._own(found(X, **self.by_row))[self.rows]

        return on_rows
