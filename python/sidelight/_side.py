"""The estimators that learn with side information."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from . import _native
from ._answers import Check, Explanation, Query
from ._base import Estimator, FittedEncoder, Search
from ._job import RandomState
from ._options import Options, Pretrained, core_parameters, encoder_parameter, fit_options
from ._predictors import Classifier, Predictor, Regressor
from ._targets import for_each_target, side_by_side

S = TypeVar("S", bound="SideEstimator")

# The arguments of fit that scikit-learn's tools pass on by default.
_BY_ROW = ("side", "groups", "sequence", "row_id", "time", "exposure")


class SideEstimator(Estimator):
    """What the three side estimators share."""

    __metadata_request__fit: ClassVar = dict.fromkeys(_BY_ROW, True)
    __metadata_request__partial_fit: ClassVar = dict.fromkeys(_BY_ROW, True)

    def fit(
        self: S,
        X: Any,
        y: Any = None,
        *,
        side: Any = None,
        groups: Any = None,
        sequence: Any = None,
        row_id: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> S:
        """Fit the model. Every argument is by row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns), or images
            The inputs: numbers, categories, dates, text or paths of images. An array of images is
            (rows, height, width) or (rows, height, width, channels).
        y : array-like of shape (rows,), or frame or array of shape (rows, targets)
            The labels: NaN or None where a row has none. `SideEncoder` ignores them. With several targets,
            `predict`, `decide` and `predict_interval` have a second axis for them, and the other calls on
            rows give a list.
        side : frame or array of shape (rows, side columns) or (rows,), optional
            What is known in training only. It may have missing values.
        groups : array-like of shape (rows,), optional
            Each row's group, such as its patient. A group never straddles a fold.
        sequence : array-like of shape (rows,), optional
            Each row's episode. A row's action leads to the next row of its episode.
        row_id : array-like of shape (rows,), optional
            Each row's id, by which `partial_fit` knows the row when it comes again.
        time : array-like of shape (rows,), optional
            Each row's place in its episode, as a number or a date. By default, row order. Without
            ``groups`` or ``sequence``, candidates are judged on later labels than they learn from.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts. Nothing in a row of weight 0 has any effect.
        exposure : array-like of shape (rows,), optional
            For a regressor, the time or the people over which each row's count was made. The model then
            learns the rate, and each call on rows takes an ``exposure`` too.
        """
        return self._fit(
            X,
            y,
            side=side,
            groups=groups,
            sequence=sequence,
            row_id=row_id,
            time=time,
            sample_weight=sample_weight,
            exposure=exposure,
        )

    def partial_fit(
        self: S,
        X: Any,
        y: Any = None,
        classes: Any = None,
        *,
        side: Any = None,
        groups: Any = None,
        sequence: Any = None,
        row_id: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> S:
        """Add rows, labels or side data to the model. The tables of earlier fits are not needed.

        A fitted estimator holds its labelled rows and a sample of the others in memory. So do its copies,
        and one that was saved or pickled with ``retain_rows``. Its updates end where one fit on everything
        would. Any other keeps its predictor as it is: new labels go to one linear effect on top of it, it
        drops its held-out scores, and it warns of what it could not learn.

        Every label is added, even for inputs that the model has seen. The one exception is a label whose
        ``row_id`` it has had before: it replaces the earlier one, or without rows is refused. Rows need a
        ``time`` exactly if those of the first fit had one. Calls from several threads take turns.
        In the first call, ``classes`` names the classes to predict, even those that have no label yet.
        """
        return self._partial_fit(
            X,
            y,
            classes,
            side=side,
            groups=groups,
            sequence=sequence,
            row_id=row_id,
            time=time,
            sample_weight=sample_weight,
            exposure=exposure,
        )

    def _core_options(self, seed: int) -> Options:
        kind = "side" if self._takes_labels else "encoder"
        return fit_options(kind, self.get_params(deep=False), self._regression, seed)

    def _parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        parameters = core_parameters(options, getattr(self, "classes_", ()))
        parameters["encoder"] = encoder_parameter(parameters["encoder"], self.encoder)
        return self._own_parameters(parameters)

    def _describe(self, facts: Mapping[str, Any]) -> None:
        self.recipe_ = self._parameters(facts["recipe"])
        self.search_ = None if facts["search"] is None else Search(**facts["search"])
        self.losses_ = {curve["name"]: np.array(curve["values"]) for curve in facts["losses"]}
        self.encoder_ = FittedEncoder(self._model)
        self._n_features_out = facts["width"]


class SidePredictor(SideEstimator, Predictor):
    """What the side classifier and the side regressor share."""

    @for_each_target()
    def explain(self, X: Any, *, background: Any = None, exposure: Any = None) -> Explanation:
        """Return what each input column adds to each row's score.

        They are Shapley values, against generated background rows or against a sample of ``background``.
        They are exact for linear parts and for trees on the columns, and a seeded estimate for the rest.
        """
        return self._explain(
            self._query(X).exposed(exposure), None if background is None else self._rows(background)
        )

    @for_each_target()
    def check(self, X: Any) -> Check:
        """Detect drift: say which columns of ``X`` differ from the training data, and if that matters."""
        return self._check(self._query(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """Return for each row the share of the training rows that are less unusual, of shape (rows,).

        Rows like the training data spread evenly from 0 to 1. It judges how the columns go together, and text
        and images by their embeddings, if the model is ``pretrained``.
        """
        return _native.novelty(self._query(X))

    def evaluate(
        self, X: Any, y: Any, *, sample_weight: Any = None, coverage: float = 0.9, exposure: Any = None
    ) -> Any:
        """Return `Scores`: the usual measures with their intervals, and the ``coverage`` that is reached."""
        return self._evaluate(lambda own: own._query(X).exposed(exposure), y, sample_weight, coverage)

    def _query(self, X: Any) -> Query:
        return Query(self._fitted(), self._rows(X), None, True, self._job(fitting=False))


class SideClassifier(SidePredictor, Classifier):
    """A classifier that learns from few labels and from side data, which prediction never needs.

    Whatever is left "auto" is chosen, or averaged, by validation on the labelled rows.

    Parameters
    ----------
    pattern : str, pattern or list, default="auto"
        How the side data relates to the representation: "auto", "none", a name such as "multi-task",
        an object from `sidelight.patterns`, or a list of patterns that train together.
    procedure : {"auto", "simultaneous", "decoupled", "finetune"}, default="auto"
        In what order the side losses and the main loss train.
    encoder : str, encoder or torch.nn.Module, default="auto"
        "auto", "linear", "kernel", "dense", "conv", an object from `sidelight.encoders`, or a PyTorch
        module, of which a copy is trained.
    learner : {"auto", "linear", "kernel", "trees"} or scikit-learn estimator, default="auto"
        What learns the labels: linear models, a Gaussian process, boosted and bagged trees, or with "auto"
        all of them. An estimator is given the coded columns, and a model that holds one can only be pickled.
    loss : {"auto", "softmax", "hinge", "squared"}, default="auto"
        The main loss.
    optimizer : str, optional
        "adam" or "nesterov", for whatever trains by gradient steps. By default Adam, with weight decay in the
        built-in networks.
    learning_rate : float, optional
        A given rate falls to a tenth for the last eleventh of the steps. The default one follows a cosine.
    batch_size : int, optional
        The rows, or pairs of rows, that each loss sees in a step.
    epochs : int, optional
        The exact number of passes in each stage of training. By default it follows the rows and ``effort``.
    penalty : float, optional
        The L2 penalty of a linear model, on the loss summed over all labels, like ``alpha`` in scikit-learn's
        ``Ridge``. By default it is tuned.
    class_weight : "balanced" or dict, optional
        How much the labels of each class count.
    scoring : str, optional
        What the search maximises: "accuracy", "balanced_accuracy", "f1", "precision", "recall",
        "average_precision", "roc_auc", "neg_log_loss" or "neg_brier_score". `predict` gives the class that
        it favours. The default is a proper score, so that a rare class counts.
    half_life : "auto", None, float or timedelta, default="auto"
        With ``time``, how soon a label loses half its weight; for dates, in days. "auto" chooses what
        predicts later labels best, and None keeps them all whole.
    effort : float, default=1.0
        The amount of work, from 0.01 to 100 times the usual. The same effort gives the same model.
    time_limit : float, optional
        Seconds after which the search drops the candidates that have not finished. A network that would
        overrun them trains for fewer steps.
    column_types : dict, optional
        From the name of an input or side column, or the position of an input, to "number", "category",
        "date", "text", "image", "vector", "signal" or "id". The other columns' types are inferred. A signal
        may be a wildcard such as "nm_*", which gathers those columns as its steps, or "*" for all of ``X``.
    pretrained : bool, str, path or dict, default=False
        Read the columns of text and of images, among the inputs and the side data, with pretrained encoders.
        True takes the default ones, which are downloaded once. It may also be a model's name on the Hugging
        Face hub, a folder, or a dict from columns to those. A saved model holds the weights.
    retain_rows : bool, default=False
        Whether a file or a pickle holds the raw inputs, labels and side data, so that `partial_fit` can fit
        the loaded model again. By default they stay in memory alone. It also keeps rare levels, and lets a
        kernel's centres be training rows, and not means of five or more.
    intervals : bool, optional
        Whether a fit with no search holds rows out too, for `predict_set` or `predict_interval`. By default
        it does, unless that trains a network again for each fold.
    blend : dict, optional
        The models to average, with no search. It comes from ``recipe_``.
    random_state : int or NumPy generator, optional
        The seed; None is 0. The same seed and data give the same model, whatever ``n_jobs``.
    n_jobs : int, optional
        The number of threads. By default all cores.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted classes, in the type that they came in.
    estimators_, target_names_
        Only with several targets: a fitted estimator of each, and their names. ``classes_`` and the other
        attributes that differ between them are then lists.
    recipe_ : dict
        The parameters that refit what "auto" chose with no search: ``SideClassifier(**model.recipe_)``.
    search_ : Search or None
        What was tried and why the model is what it is; None if there was nothing to choose.
    held_out_scores_ : list of Scores
        The usual measures on the rows that the fit held out.
    feature_importances_ : array of shape (columns,)
        Each input column's share of all that `explain` gives. It is computed when it is first read.
    losses_ : dict of str to array
        The course of each loss that trained by gradient steps.
    encoder_ : FittedEncoder
        The learned representation.
    column_types_ : dict
        The type of every input column. One of "id" is left out.
    retained_rows_ : int
        How many training rows the model's file holds.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : array of str
        The input columns, if they had names. Prediction finds them by name and ignores other columns.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 30))
    >>> reading = X @ rng.normal(size=30)  # known in training only
    >>> y = np.where(np.arange(600) < 20, reading > 0, np.nan)  # 20 labels
    >>> model = sl.SideClassifier().fit(X[:400], y[:400], side=reading[:400])
    >>> model.score(X[400:], reading[400:] > 0) > 0.9
    True
    """

    def __init__(
        self,
        pattern: Any = "auto",
        *,
        procedure: str = "auto",
        encoder: Any = "auto",
        learner: Any = "auto",
        loss: str = "auto",
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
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
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @for_each_target(side_by_side)
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, or the one that ``scoring`` favours, of shape (rows,)."""
        return self._classes(_native.predict(self._query(X)))

    @for_each_target()
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of ``classes_``, of shape (rows, classes)."""
        return self._probabilities(_native.predict(self._query(X)))

    @for_each_target(side_by_side)
    def decide(self, X: Any, *, costs: Any = None, precision: float | None = None) -> NDArray[Any]:
        """Return a decision for each row, of shape (rows,). With neither argument, it is `predict`.

        Parameters
        ----------
        X : frame, array or images
            The rows.
        costs : array of shape (classes, classes), frame or dict, optional
            Each row gets the class of least expected cost. A matrix has a row for each label and a column
            for each decision. A dict gives the cost of missing a class, or of a pair (label, decision), and
            any other mistake costs 1.
        precision : float, optional
            A row gets its most probable class only where held-out rows show that at least this share of
            such answers is right. The others get None, and are left to a person.
        """
        return self._decide(self._query(X), costs, precision)

    @for_each_target()
    def predict_set(self, X: Any, *, coverage: float = 0.9) -> NDArray[np.bool_]:
        """Return for each row a set of classes that holds its label with about the probability ``coverage``.

        The shape is (rows, classes). The predicted class is always in the set.
        """
        return self._sets(self._query(X), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        return self._score(self.predict(X), y, sample_weight)


class SideRegressor(SidePredictor, Regressor):
    """A regressor that learns from few labels and from side data, which prediction never needs.

    Its parameters and attributes are those of `SideClassifier`, less ``loss``, ``class_weight`` and
    ``classes_``. ``scoring`` is "r2", "d2", "neg_mean_squared_error" or "neg_mean_absolute_error".
    ``distribution`` is "normal", or with a log link, under which effects multiply, "poisson", "gamma" or
    "tweedie". "auto" takes the one that predicts held-out labels best, which ``recipe_`` then names.
    If none of eight or more labels is negative, no prediction is, unless ``allow_negative`` is True.
    A label that is far from all others, and from what its inputs suggest, is left out with a warning,
    unless ``trust_labels`` is True.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 30))
    >>> reading = X @ rng.normal(size=30)
    >>> y = np.where(np.arange(600) < 10, 3 * reading + 1, np.nan)
    >>> model = sl.SideRegressor("direct", encoder="linear").fit(X[:400], y[:400], side=reading[:400])
    >>> model.score(X[400:], 3 * reading[400:] + 1) > 0.99
    True
    """

    def __init__(
        self,
        pattern: Any = "auto",
        *,
        procedure: str = "auto",
        encoder: Any = "auto",
        learner: Any = "auto",
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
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
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @for_each_target(side_by_side)
    def predict(self, X: Any, *, exposure: Any = None) -> NDArray[np.float64]:
        """Return each row's mean, of shape (rows,). It needs an ``exposure`` if the fit had one."""
        return _native.predict(self._query(X).exposed(exposure))[0]

    @for_each_target(side_by_side)
    def predict_interval(self, X: Any, *, coverage: float = 0.9, exposure: Any = None) -> NDArray[np.float64]:
        """Return for each row an interval that holds its label with about the probability ``coverage``.

        The shape is (rows, 2). It comes from the errors on rows that the fit held out, and is wider where
        those were larger and far from the data.
        """
        return _native.predict_interval(self._query(X).exposed(exposure), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """Return R² on the rows that have a label."""
        return self._score(self.predict(X, exposure=exposure), y, sample_weight)


class SideEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SideEstimator):
    """A transformer that learns a representation from side data, time or groups, with no labels.

    Its parameters and attributes are those of `SideClassifier` that do not concern labels. With nothing
    to validate on, "auto" is multi-task if there is side data, slow features if there are only
    sequences, and otherwise principal components.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 10))
    >>> position = X @ rng.normal(size=(10, 2))
    >>> sl.SideEncoder("direct", encoder="linear").fit_transform(X, side=position).shape
    (300, 2)
    """

    _takes_labels = False

    def __init__(
        self,
        pattern: Any = "auto",
        *,
        procedure: str = "auto",
        encoder: Any = "auto",
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        effort: float = 1.0,
        column_types: Mapping[Any, str] | None = None,
        pretrained: Pretrained = False,
        retain_rows: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the representation of each row, of shape (rows, width)."""
        return self._fitted().transform(self._rows(X), self._job(fitting=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
