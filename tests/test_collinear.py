"""Clean, collinear columns, against scikit-learn's ridge regression."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import sidelight as sl

TEST_ROWS = 300


def peaks(rows, columns, rng):
    """Mixtures of overlapping peaks. The target is the amount of one."""
    steps = np.linspace(0, 1, columns)
    shapes = np.exp(-0.5 * ((steps - np.linspace(0.3, 0.7, 8)[:, None]) / 0.13) ** 2)
    amounts = rng.uniform(size=(rows, 8))
    x = amounts @ shapes + rng.normal(0, 1e-4, (rows, columns))
    return x, amounts[:, 3] + rng.normal(0, 0.01, rows)


def sensors(rows, columns, rng):
    """Sensors that agree to three digits. The target is in their differences."""
    shared = rng.normal(size=(rows, 1))
    causes = rng.normal(size=(rows, 3))
    x = shared + 1e-3 * causes @ rng.normal(size=(3, columns)) + rng.normal(0, 1e-5, (rows, columns))
    return x, causes[:, 0] + 0.3 * shared[:, 0] + rng.normal(0, 0.02, rows)


def powers(rows, inputs, rng):
    """The products of a few inputs, up to the sixth degree."""
    u = rng.uniform(2, 3, (rows, inputs))
    x = PolynomialFeatures(6, include_bias=False).fit_transform(u)
    return x, np.sin(5 * u[:, 0]) + 4 * (u[:, -1] - 2.5) ** 2 + rng.normal(0, 0.01, rows)


TABLES = [
    (peaks, 50, 300),
    (peaks, 300, 40),
    (sensors, 40, 100),
    (sensors, 200, 12),
    (powers, 60, 3),
    (powers, 200, 2),
]


def draws(make, labels, width, count=3):
    for seed in range(count):
        x, y = make(labels + TEST_ROWS, width, np.random.default_rng(seed))
        yield x[:labels], y[:labels], x[labels:], y[labels:]


def error_ratio(predict, splits):
    """The root mean squared error of `predict(x, y, new_x)`, over that of RidgeCV."""
    ours = theirs = 0.0
    for x, y, new_x, new_y in splits:
        peer = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-10, 3, 40))).fit(x, y)
        theirs += np.mean((peer.predict(new_x) - new_y) ** 2)
        ours += np.mean((predict(x, y, new_x) - new_y) ** 2)
    return np.sqrt(ours / theirs)


def side_model(**options):
    return lambda x, y, new_x: sl.SideRegressor(random_state=0, **options).fit(x, y).predict(new_x)


def task_model(x, y, new_x):
    model = sl.TaskRegressor(random_state=0).fit(x, y, task=np.arange(len(x)) % 6)
    return model.predict(new_x, task=np.arange(len(new_x)) % 6)


@pytest.mark.parametrize("learner", ["auto", "linear", "kernel"])
@pytest.mark.parametrize(("make", "labels", "width"), TABLES)
def test_a_side_model_is_level_with_ridge_cv(make, labels, width, learner):
    assert error_ratio(side_model(learner=learner), draws(make, labels, width)) < 1.25


@pytest.mark.parametrize(("make", "labels", "width"), TABLES)
def test_a_task_model_is_near_ridge_cv(make, labels, width):
    assert error_ratio(task_model, draws(make, labels, width)) < 1.4


@pytest.mark.parametrize("penalty", [1e-3, 1e-5, 1e-7])
@pytest.mark.parametrize(("labels", "width"), [(40, 100), (200, 12)])
def test_a_small_penalty_is_that_of_scikit_learn(labels, width, penalty):
    x, y, _, _ = next(draws(sensors, labels, width))
    peer = make_pipeline(StandardScaler(), Ridge(penalty, solver="svd")).fit(x, y)
    # Among the training rows, no prediction is drawn in for being far.
    ours = side_model(learner="ridge", penalty=penalty)(x, y, x)
    np.testing.assert_allclose(ours, peer.predict(x), atol=2e-3)


def test_a_few_noisy_labels_are_not_interpolated():
    def noisy_peaks(rows, columns, rng):
        x, y = peaks(rows, columns, rng)
        return x, y + rng.normal(0, y.std(), rows)

    assert error_ratio(side_model(learner="ridge"), draws(noisy_peaks, 10, 100, count=40)) < 1


@pytest.mark.parametrize("learner", ["auto", "kernel"])
@pytest.mark.parametrize("target", ["moisture", "oil"])
def test_corn_spectra_as_plain_columns(data_folder, target, learner):
    corn = np.load(data_folder / "signals" / "corn_nir.npz")
    x = corn["x"][:, :, 0].astype(float)
    y = (corn["label"] if target == "moisture" else corn["side"][:, 0]).astype(float)
    splits = [
        (x[seen], y[seen], x[new], y[new]) for seen, new in KFold(4, shuffle=True, random_state=0).split(x)
    ]
    assert error_ratio(side_model(learner=learner), splits) < 1.25
