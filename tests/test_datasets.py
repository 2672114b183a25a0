"""The simulated data has the structure that its docstrings promise, whatever the seed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor

import sidelight as sl
from sidelight import datasets


@pytest.mark.parametrize("name", sorted(set(datasets.__all__) - {"make_tile_photos"}))
def test_a_seed_decides_the_data(name):
    make = getattr(datasets, name)
    pd.testing.assert_frame_equal(make(8), make(8))
    assert not make(8).equals(make(8, random_state=1))


def test_the_credit_score_says_more_of_the_rate_than_the_amounts_do():
    loans = datasets.make_loans()

    def fit(columns):
        return LinearRegression().fit(loans[columns], loans.rate).score(loans[columns], loans.rate)

    assert fit(["credit_score"]) > 0.7 > 0.4 > fit(["income", "amount"])
    assert 0.05 < loans.years_employed.isna().mean() < 0.11


def test_a_promotion_multiplies_the_sales():
    sales = datasets.make_sales()
    X = pd.get_dummies(sales.store, prefix="store").assign(
        price=np.log(sales.price), promotion=sales.promotion
    )
    poisson = PoissonRegressor(alpha=0, solver="newton-cholesky", fit_intercept=False).fit(X, sales.units)
    assert poisson.coef_[-2:] == pytest.approx([-1.5, 0.5], abs=0.15)


def test_a_fault_rings_at_its_frequency():
    motors = datasets.make_vibrations()
    for state, frequency in [("inner race", 0.31), ("outer race", 0.19)]:
        power = sum(abs(np.fft.rfft(one, 1000)) ** 2 for one in motors.vibration[motors.state == state])
        assert power.argmax() / 1000 == pytest.approx(frequency, abs=0.005)


def test_photos_never_replace_a_file(tmp_path):
    tiles = datasets.make_tile_photos(tmp_path, 3)
    assert sorted(map(str, tmp_path.iterdir())) == list(tiles.image)
    with pytest.raises(FileExistsError, match="not empty"):
        datasets.make_tile_photos(tmp_path, 3)


@pytest.mark.parametrize("seed", range(1, 6))
def test_tasks_matter_in_the_tutorials_job_whatever_the_seed(seed):
    known = datasets.make_coupons(70, airports=0, random_state=seed)
    X = known[["age", "basket", "km_from_home", "visits"]]
    plan = sl.select_tasks(X, known.store, k=12, labels_per_task=50, rows="random")
    y = known.redeems.astype(float).where(known.index.isin(plan.rows))
    assert sl.assess(sl.TaskClassifier(), X, y, task=known.store, details=False).verdict == "helps"
