"""The estimators that give each of many tasks its own model."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._answers import Check, Explanation, Query
from ._assignments import Admission, Assignments
from ._base import FittedEncoder, Search, check_lengths
from ._job import RandomState
from ._names import Combined, Names, Originals
from ._options import Options, Pretrained, adapt_module, core_parameters, encoder_parameter, fit_options
from ._predictors import Classifier, Predictor, Regressor
from ._spec import plain
from ._tables import Table, column_names, take_columns
from ._targets import for_each_target, side_by_side
from ._task_data import COMPARISON, comparison_options, fitted_encoder
from ._task_ids import are_same_tasks, as_task_ids
from .encoders import Encoder

T = TypeVar("T", bound="TaskEstimator")
TaskColumn = str | int | Sequence[str | int] | None

# The arguments of fit that scikit-learn's tools pass on by default.
_BY_ROW = ("task", "side", "groups", "sequence", "row_id", "time", "exposure")


class TaskEstimator(Predictor):
    """What the two task estimators share."""

    learner: Any
    task_column: TaskColumn
    recipe_: dict[str, Any]
    _task_originals: Originals

    __metadata_request__fit: ClassVar = dict.fromkeys(_BY_ROW, True)
    __metadata_request__partial_fit: ClassVar = dict.fromkeys(_BY_ROW, True)
    __metadata_request__predict: ClassVar = {"task": True}
    __metadata_request__score: ClassVar = {"task": True}

    @property
    @for_each_target(itemgetter(0))
    def tasks_(self) -> NDArray[Any]:
        """The sorted ids of the tasks that have a model."""
        self._fitted()
        return self.assignments_.tasks

    @property
    @for_each_target()
    def groupings_(self) -> dict[Any, dict[str, Any]]:
        """By the name or the position of each column of ``task``, how its levels differ.

        ``effects`` maps each level that has labels to its intercept, ``deviation`` is the standard deviation
        of those, and ``slope_deviation`` is that of what its slopes add to a typical row. All are in the
        label's units, in its logarithm under a log link, or in logits.
        A column in which no two tasks share a value has no entry, since the
        tasks' random effects stand for it.
        """
        self._fitted()
        return self.assignments_._groupings(getattr(self, "_class_order", None))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of all that `explain` gives. A ``task_column`` has 0."""
        shares: NDArray[np.float64] = super().feature_importances_
        for position in sorted(self._task_positions()):
            shares = np.insert(shares, position, 0)
        return shares

    def fit(
        self: T,
        X: Any,
        y: Any,
        *,
        task: Any = None,
        side: Any = None,
        groups: Any = None,
        sequence: Any = None,
        row_id: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        exposure: Any = None,
    ) -> T:
        """Fit a model for every task.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
            The inputs of all tasks, labelled or not, in any order.
        y : array-like of shape (rows,), or frame or array of shape (rows, targets)
            The labels: NaN or None where a row has none. Several targets are as for `SideClassifier.fit`.
        task : array-like of shape (rows,), or frame or array of shape (rows, groupings), optional
            Each row's task. Without it, or ``task_column``, all rows are one task. With several columns,
            nested or crossed, each combination is a task whose id is a tuple, and each column has effects
            of its own: a new store starts from its region.
        side : frame or array of shape (rows, side columns), optional
            What is known in training only. It may have missing values.
        groups : array-like of shape (rows,), optional
            Each row's group within its task, such as its patient. A group never straddles a fold.
        sequence : array-like of shape (rows,), optional
            Each row's episode within its task. A row's action leads to the next row of its episode.
        row_id : array-like of shape (rows,), optional
            Each row's id within its task, by which `partial_fit` knows the row when it comes again.
        sample_weight : array-like of shape (rows,), optional
            How much each row's label counts. Nothing in a row of weight 0 has any effect.
        time : array-like of shape (rows,), optional
            Each row's time, as a number or a date. Candidates are then judged on later labels than they learn
            from, and old labels fade as ``half_life`` says.
        exposure : array-like of shape (rows,), optional
            For a regressor, the time or the people over which each row's count was made.
        """
        return self._fit(
            X,
            y,
            task=task,
            side=side,
            groups=groups,
            sequence=sequence,
            row_id=row_id,
            sample_weight=sample_weight,
            time=time,
            exposure=exposure,
        )

    def partial_fit(
        self: T,
        X: Any,
        y: Any = None,
        classes: Any = None,
        *,
        task: Any = None,
        side: Any = None,
        groups: Any = None,
        sequence: Any = None,
        row_id: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        exposure: Any = None,
    ) -> T:
        """Add tasks, rows or labels to the model. The tables of earlier fits are not needed.

        A fitted estimator holds its labelled rows and a sample of the others in memory. So do its copies,
        and one that was saved or pickled with ``retain_rows``. Its updates end where one fit on everything
        would. Any other keeps its shared predictor as it is: new labels go to their tasks' random effects and
        to the sources of transfer, it drops its held-out scores, and it warns of what it could not learn.

        Every label is added, even for inputs that the model has seen. The one exception is a label whose
        ``row_id`` its task has had before: it replaces the earlier one, or without rows is refused. Labels
        need a ``time`` exactly if those of the first fit had one. Calls from several threads take turns.
        In the first call, ``classes`` names the classes to predict, even those that have no label yet.
        """
        return self._partial_fit(
            X,
            y,
            classes,
            task=task,
            side=side,
            groups=groups,
            sequence=sequence,
            row_id=row_id,
            sample_weight=sample_weight,
            time=time,
            exposure=exposure,
        )

    @for_each_target()
    def admit(self, X: Any, *, task: Any = None, threshold: float | None = None) -> list[Admission]:
        """Decide for each task among the rows: "transfer", or ask for a "label". It changes nothing.

        It asks where labels would pay, or with a ``threshold``, wherever the discrepancy passes that. The
        list is sorted by task, and ready for ``pandas.DataFrame``.
        """
        rows, ids, originals = self._known_rows(X, task)
        found = self._model.admit(rows, ids, threshold, self._job(fitting=False))
        return self.assignments_._admissions(found, originals)

    @for_each_target()
    def explain(
        self,
        X: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        background: Any = None,
        exposure: Any = None,
    ) -> Explanation:
        """Return what each input column adds to each row's score, as `SideClassifier.explain` does.

        It also has each task's random effect, and whom it learned from.
        """
        query = self._query(X, task, pooled, new_tasks).exposed(exposure)
        found = self._explain(query, None if background is None else self._without_tasks(background))
        if not (positions := self._task_positions()) or found.task_effect is None:
            return found
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        values = found.values
        effects = dict(
            zip(positions, self._effects_by_column(query, found.task_effect, found.base), strict=True)
        )
        for position in sorted(positions):
            values = np.insert(values, position, effects[position], axis=1)
        return dataclasses.replace(found, values=values, base=found.base - found.task_effect, columns=names)

    def _effects_by_column(
        self, query: Query, total: NDArray[np.float64], base: NDArray[np.float64]
    ) -> list[NDArray[np.float64]]:
        """Split each row's task effect. A column gets its level's intercept, and a share of the rest."""
        count = len(self._task_columns())
        if not isinstance(query.task, Combined):
            return [total] * count
        multiplies = self.recipe_.get("distribution", "normal") != "normal"
        codes, tasks = _native.split_tasks(self._model, query.task)
        effects = {}
        for grouping in json.loads(self.assignments_._core.groupings()):
            known = {one["level"]: one["intercepts"] for one in grouping["levels"]}
            unknown = np.zeros_like(grouping["levels"][0]["intercepts"]) if known else [0.0]
            intercepts = np.array([known.get(task[grouping["column"]], unknown) for task in tasks])
            effects[grouping["column"]] = self._as_scores(intercepts)[codes]
        if multiplies:
            # The intercepts are logarithms, so each gets its part of the total by the logarithmic mean.
            ratio = np.log(base / (base - total))
            factor = np.divide(total, ratio, out=base.copy(), where=np.abs(ratio) > 0)
            effects = {position: factor * own for position, own in effects.items()}
        sharing = [position for position in range(count) if position not in effects] or range(count)
        share = (total - sum(effects.values())) / len(sharing)
        return [effects.get(position, 0.0) + share * (position in sharing) for position in range(count)]

    def _as_scores(self, intercepts: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return rows of the core's intercepts as `explain` gives scores: numbers, or centred logits."""
        if self._regression:
            return intercepts[:, 0]
        # Of two classes, only the second has an intercept.
        logits = np.pad(intercepts, [(0, 0), (len(self.classes_) - intercepts.shape[1], 0)])
        logits -= logits.mean(axis=1, keepdims=True)
        return logits[:, self._class_order]

    @for_each_target()
    def check(self, X: Any, *, task: Any = None) -> Check:
        """Say which columns of ``X`` differ from the training data, and which known tasks have drifted.

        Without the rows' tasks, it checks the columns alone.
        """
        has_tasks = task is not None or (self.task_column is not None and self._holds_tasks(X))
        return self._check(self._query(X, task, pooled=not has_tasks))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """Return for each row the share of the training rows that are less unusual, over all tasks."""
        return _native.novelty(self._query(X, None, pooled=True))

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        sample_weight: Any = None,
        coverage: float = 0.9,
        exposure: Any = None,
    ) -> Any:
        """Return `Scores`: the usual measures with their intervals, for all rows and for each task."""
        return self._evaluate(
            lambda own: own._query(X, task, pooled, new_tasks).exposed(exposure), y, sample_weight, coverage
        )

    def _split(self, X: Any, task: Any, *, fitting: bool = True) -> tuple[Any, Names | None, Originals]:
        """Return the inputs, which are ``X`` itself unless it holds the tasks, and the tasks."""
        if self.task_column is not None and (task is None or self._holds_tasks(X)):
            X, own = self._take_tasks(X)
            if task is not None and not are_same_tasks(task, own):
                raise ValueError("task and task_column give different tasks; leave out one of them")
            task = own
        if task is None:
            return X, None, {}
        is_combined = not fitting and bool(self.assignments_._columns)
        return X, *as_task_ids(task, splits_tuples=is_combined)

    def _task_columns(self) -> list[Any]:
        """Return ``task_column`` as a list."""
        if self.task_column is None:
            return []
        return list(self.task_column) if np.ndim(self.task_column) == 1 else [self.task_column]  # type: ignore[arg-type]

    def _take_tasks(self, X: Any) -> tuple[Any, dict[Any, Any]]:
        """Return ``X`` without its task columns, and those by their names."""
        columns = self._task_columns()
        if not columns or len(set(columns)) < len(columns):
            raise ValueError(f"task_column is {self.task_column!r}; name at least one column, and each once")
        names = column_names(X)
        positions = [column_position(names, column) for column in columns]
        rest, taken = take_columns(X, positions)
        return rest, {names[position]: values for position, values in zip(positions, taken, strict=True)}

    def _holds_tasks(self, X: Any) -> bool:
        names = column_names(X)
        if named := [column for column in self._task_columns() if isinstance(column, str)]:
            return any(column in names for column in named)
        return not self.__sklearn_is_fitted__() or len(names) != len(self._given_columns()[0])

    def _core_options(self, seed: int) -> Options:
        given = self.get_params(deep=False)
        parameters = {name: given[name] for name in given if name not in (*COMPARISON, "task_column")}
        parameters["discrepancy"] = comparison_options(given)
        if self.encoder is None or self._given_encoder():
            parameters["encoder"] = "auto"
        return fit_options("tasks", parameters, self._regression, seed)

    def _given_encoder(self) -> FittedEncoder | None:
        is_to_be_trained = isinstance(self.encoder, Encoder) or adapt_module(self.encoder) is not None
        return None if is_to_be_trained else fitted_encoder(self.encoder)

    def _task_column_json(self) -> str:
        can_be_saved = all(isinstance(column, str | Integral) for column in self._task_columns())
        return json.dumps(plain(self.task_column if can_be_saved else None, "task_column"))

    def _note_tasks(self, ids: Originals) -> None:
        self._task_originals = self._task_originals | ids

    def _take(self: T, model: _native.Model, originals: Originals, ids: Originals, X: Any) -> T:
        """Adopt a model that was fitted to ``X``, whose task column counts as a feature for scikit-learn."""
        self._task_originals = ids
        self._adopt(model, originals)
        if self.task_column is not None and X is not None and self._holds_tasks(X):
            self.n_features_in_ += len(self._task_columns())
            if hasattr(self, "feature_names_in_") and len(X.columns) == self.n_features_in_:
                self.feature_names_in_ = np.array(list(map(str, X.columns)), dtype=object)
            elif hasattr(self, "feature_names_in_"):
                # The core has gathered or split some columns, so the task columns come after its own.
                names = [*self.feature_names_in_, *map(str, self._task_columns())]
                self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def __setstate__(self, state: Any) -> None:
        """Unpickle. An older ``penalty`` was on the mean loss, and the model has converted it."""
        super().__setstate__(state)
        stored = None if "estimators_" in state else state.get("recipe_", {}).get("penalty")
        if stored is not None:
            converted = self._facts()["options"]["penalty"]
            self.recipe_ = self.recipe_ | {"penalty": converted}
            if state["penalty"] == stored:
                self.set_params(penalty=converted)

    def _restore(self, facts: Mapping[str, Any]) -> None:
        self.task_column = facts["task_column"]
        if (encoder := self._model.encoder()) is not None:
            self.encoder = FittedEncoder(encoder)
        super()._restore(facts)

    def _parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        parameters = core_parameters(options, getattr(self, "classes_", ()))
        parameters |= parameters["discrepancy"] | {"task_column": self.task_column}
        encoder = self._given_encoder() or encoder_parameter(options["encoder"], self.encoder)
        if isinstance(encoder, Encoder) and encoder == type(encoder)():
            encoder = encoder.name
        parameters["encoder"] = encoder
        return self._own_parameters(parameters)

    def _describe(self, facts: Mapping[str, Any]) -> None:
        self.recipe_ = self._parameters(facts["recipe"])
        self.search_ = None if facts["search"] is None else Search(**facts["search"])
        self.threshold_ = facts["threshold"]
        self._task_originals = getattr(self, "_task_originals", {})
        self.assignments_ = Assignments(_native.Assignments(self._model), self._task_originals)

    def _known_rows(self, X: Any, task: Any) -> tuple[Table, Names | None, Originals]:
        self._fitted()
        X, ids, originals = self._split(X, task, fitting=False)
        rows = self._rows(X)
        check_lengths(rows.shape[0], task=ids)
        if ids is None and len(self.assignments_) > 1:
            raise ValueError(
                f"the model has {len(self.assignments_)} tasks, so it needs each row's; pass task=, or with "
                "scikit-learn's tools use task_column or metadata routing. For rows whose task is not known, "
                "predict with pooled=True"
            )
        return rows, ids, originals

    def _query(self, X: Any, task: Any, pooled: bool, new_tasks: str = "pooled") -> Query:
        if not pooled:
            rows, ids, _ = self._known_rows(X, task)
            return Query(self._model, rows, ids, False, self._job(fitting=False), str(new_tasks))
        if task is not None:
            raise ValueError("the pooled model is the same for all tasks; leave out task or pooled")
        return Query(self._fitted(), self._without_tasks(X), None, True, self._job(fitting=False))

    def _without_tasks(self, X: Any) -> Table:
        if self.task_column is not None and self._holds_tasks(X):
            X = self._take_tasks(X)[0]
        return self._rows(X)

    def _task_ids(self, spelled: list[str]) -> list[Any]:
        return self.assignments_._ids(spelled)

    def _task_positions(self) -> list[int]:
        """Return where each task column was among the columns of the fit, if they were among them."""
        if self.n_features_in_ == len(self._given_columns()[0]):
            return []
        columns = self._task_columns()
        names = [*getattr(self, "feature_names_in_", ()), *columns]
        count = int(self.n_features_in_)
        return [names.index(column) if isinstance(column, str) else int(column) % count for column in columns]


def column_position(names: list[Any], column: Any) -> int:
    """Return where a task column is among ``names``. It is given by its name, or else by its position."""
    if column in names:
        return names.index(column)
    if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        return int(column) % len(names)
    raise ValueError(f"task_column is {column!r}, which is not among X's columns {names[:12]}")


class TaskClassifier(TaskEstimator, Classifier):
    """A classifier for each of many tasks, of which only some have labels.

    Whatever is left "auto" is chosen, or averaged, by leaving labelled tasks out in turn.
    ``transfer="weighted", encoder="linear", adapt="none"`` is Pentina and Lampert's algorithm, untuned.

    Parameters
    ----------
    transfer : {"auto", "weighted", "nearest", "pooled", "central"}, default="auto"
        How a task learns from the labelled ones: from a mixture of similar ones, from the nearest, from
        all alike, or from a central model to which each labelled task adds an offset.
    encoder : str, encoder, torch.nn.Module or FittedEncoder, default="auto"
        As for `SideClassifier`, or the ``encoder_`` of a fitted side model. With "linear" and "kernel", each
        task's model is solved in closed form.
    adapt : {"auto", "none"}, default="auto"
        Whether a task's own unlabelled rows may change its model, by centring or self-training.
    learner : {"auto", "linear", "kernel", "trees", "ridge", "logistic"} or estimator, default="auto"
        What learns the labels, as for `SideClassifier`. Transfer, centring, self-training and each task's own
        effect wrap any learner. "ridge" and "logistic" are those regressions alone, on the encoder's
        features.
    hypothesis : str, default="linear"
        The classifiers that tell tasks apart, as in `discrepancy`.
    estimate : str, default="auto"
        How their error is estimated, as in `discrepancy`.
    components : int, optional
        Compare tasks in this many columns, as in `discrepancy`.
    pattern : str, pattern or list, default="auto"
        How the side data is used, as for `SideClassifier`.
    procedure, loss : str, default="auto"
        The order in which the losses train, and the main loss, as for `SideClassifier`.
    optimizer, learning_rate, batch_size, epochs
        For whatever trains by gradient steps, as for `SideClassifier`.
    penalty : float, optional
        The L2 penalty of a linear model, as for `SideClassifier`.
    spread, load : float, optional
        Larger values make each task learn from more sources, and make the sources be used more evenly. They
        multiply the bound's constants A and B. By default both are 1, but outside the textbook methods a
        classifier's ``spread`` is 0.5, unless held-out tasks clearly prefer 1.
    threshold : float, optional
        The discrepancy, from 0 to 2, past which `admit` asks for labels. By default it asks where they pay.
    class_weight : "balanced" or dict, optional
        How much the labels of each class count.
    scoring : str, optional
        What the search maximises, as for `SideClassifier`.
    half_life : "auto", None, float or timedelta, default="auto"
        With ``time``, how soon a label loses half its weight; for dates, in days. "auto" chooses what
        predicts later labels best, and discounts a task's labels from before a shift. None keeps them all.
    effort : float, default=1.0
        The amount of work, from 0.01 to 100 times the usual.
    time_limit, intervals
        As for `SideClassifier`, but ``intervals`` is on unless it is False.
    column_types : dict, optional
        The types of some columns, as for `SideClassifier`.
    pretrained : bool, str, path or dict, default=False
        The encoders of text and of images, as for `SideClassifier`.
    retain_rows : bool, default=False
        Whether a file or a pickle holds the raw inputs, labels and side data, so that `partial_fit` can fit
        the loaded model again. By default they stay in memory alone. It also keeps rare levels.
    blend : dict, optional
        What a search chose, to be fitted with no search. It comes from ``recipe_``.
    task_column : str, int or list of those, optional
        Read each row's task from these columns of ``X``, so that any scikit-learn tool works.
    random_state, n_jobs
        The seed and the number of threads, as for `SideClassifier`.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted classes, in the type that they came in.
    tasks_ : array of shape (tasks,)
        The sorted ids of the tasks that have a model.
    assignments_ : Assignments
        Each task's sources and weights, the terms of the bound, and the tasks farthest from any label.
    groupings_ : dict
        For each column of a ``task`` that has several, its levels' effects and their spread.
    threshold_ : float
        The discrepancy past which transfer gives less than 80% of what a task's own labels would.
    recipe_, search_, held_out_scores_, feature_importances_
        As for `SideClassifier`.
    estimators_, target_names_, column_types_, retained_rows_, n_features_in_, feature_names_in_
        As for `SideClassifier`.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> store = np.arange(2000) // 100  # 20 stores, in two regions with opposite rules
    >>> region = np.where(store % 2, 1, -1)
    >>> X = rng.normal(size=(2000, 2)) + np.outer(region, [1, 0])
    >>> truth = region * X[:, 1] > 0
    >>> model = sl.TaskClassifier().fit(X, np.where(store < 6, truth, np.nan), task=store)
    >>> model.score(X, truth, task=store) > 0.95
    True
    """

    __metadata_request__predict_proba: ClassVar = {"task": True}

    def __init__(
        self,
        transfer: str = "auto",
        *,
        encoder: Any = "auto",
        adapt: str = "auto",
        learner: Any = "auto",
        hypothesis: str = "linear",
        estimate: str = "auto",
        components: int | None = None,
        pattern: Any = "auto",
        procedure: str = "auto",
        loss: str = "auto",
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
        spread: float | None = None,
        load: float | None = None,
        threshold: float | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        scoring: str | None = None,
        half_life: Any = "auto",
        effort: float = 1.0,
        time_limit: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        pretrained: Pretrained = False,
        retain_rows: bool = False,
        intervals: bool | None = None,
        blend: Mapping[str, Any] | None = None,
        task_column: TaskColumn = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @for_each_target(side_by_side)
    def predict(
        self, X: Any, *, task: Any = None, pooled: bool = False, new_tasks: str = "pooled"
    ) -> NDArray[Any]:
        """Return each row's most probable class, or the one that ``scoring`` favours, of shape (rows,).

        A row's prediction depends on that row alone, and a task that the model has not seen gets the pooled
        model and a warning. With ``new_tasks="adapt"``, such a task gets a model of its own from its rows
        here, which must be a fair sample of it, and ten or more. The other calls on rows take that too.
        A model of several tasks needs ``task``, unless ``pooled`` asks for the one model that pools them.
        """
        return self._classes(_native.predict(self._query(X, task, pooled, new_tasks)))

    @for_each_target()
    def predict_proba(
        self, X: Any, *, task: Any = None, pooled: bool = False, new_tasks: str = "pooled"
    ) -> NDArray[np.float64]:
        """Return the probability of each of ``classes_``, of shape (rows, classes)."""
        return self._probabilities(_native.predict(self._query(X, task, pooled, new_tasks)))

    @for_each_target(side_by_side)
    def decide(
        self,
        X: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        costs: Any = None,
        precision: float | None = None,
    ) -> NDArray[Any]:
        """Return a decision for each row, or None where it is left to a person, as `SideClassifier` does."""
        return self._decide(self._query(X, task, pooled, new_tasks), costs, precision)

    @for_each_target()
    def predict_set(
        self,
        X: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        coverage: float = 0.9,
    ) -> NDArray[np.bool_]:
        """Return for each row a set of classes that holds its label with about the probability ``coverage``.

        The shape is (rows, classes). The predicted class is always in the set.
        """
        return self._sets(self._query(X, task, pooled, new_tasks), coverage)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
    ) -> float:
        """Return the accuracy on the rows that have a label."""
        return self._score(self.predict(X, task=task, pooled=pooled, new_tasks=new_tasks), y, sample_weight)


class TaskRegressor(TaskEstimator, Regressor):
    """A regressor for each of many tasks, of which only some have labels.

    Its parameters and attributes are those of `TaskClassifier`, less ``loss``, ``class_weight`` and
    ``classes_``. ``distribution``, ``allow_negative`` and ``trust_labels`` are as for `SideRegressor`.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> device = np.arange(2000) // 100
    >>> X = rng.normal(size=(2000, 2)) + np.outer(device % 2, [3, 0])
    >>> wear = np.where(device % 2, 2, -1) * X[:, 1]
    >>> model = sl.TaskRegressor().fit(X, np.where(device < 6, wear, np.nan), task=device)
    >>> model.score(X, wear, task=device) > 0.95
    True
    """

    def __init__(
        self,
        transfer: str = "auto",
        *,
        encoder: Any = "auto",
        adapt: str = "auto",
        learner: Any = "auto",
        hypothesis: str = "linear",
        estimate: str = "auto",
        components: int | None = None,
        pattern: Any = "auto",
        procedure: str = "auto",
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
        spread: float | None = None,
        load: float | None = None,
        threshold: float | None = None,
        scoring: str | None = None,
        half_life: Any = "auto",
        effort: float = 1.0,
        time_limit: float | None = None,
        distribution: str = "auto",
        allow_negative: bool = False,
        trust_labels: bool = False,
        column_types: Mapping[Any, str] | None = None,
        pretrained: Pretrained = False,
        retain_rows: bool = False,
        intervals: bool | None = None,
        blend: Mapping[str, Any] | None = None,
        task_column: TaskColumn = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @for_each_target(side_by_side)
    def predict(
        self,
        X: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        exposure: Any = None,
    ) -> NDArray[np.float64]:
        """Return each row's mean, of shape (rows,). Tasks are treated as by `TaskClassifier`."""
        return _native.predict(self._query(X, task, pooled, new_tasks).exposed(exposure))[0]

    @for_each_target(side_by_side)
    def predict_interval(
        self,
        X: Any,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        coverage: float = 0.9,
        exposure: Any = None,
    ) -> NDArray[np.float64]:
        """Return for each row an interval that holds its label with about the probability ``coverage``.

        The shape is (rows, 2). It is wider for a task with few labels or none.
        """
        return _native.predict_interval(self._query(X, task, pooled, new_tasks).exposed(exposure), coverage)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        task: Any = None,
        pooled: bool = False,
        new_tasks: str = "pooled",
        exposure: Any = None,
    ) -> float:
        """Return R² on the rows that have a label."""
        predicted = self.predict(X, task=task, pooled=pooled, new_tasks=new_tasks, exposure=exposure)
        return self._score(predicted, y, sample_weight)
