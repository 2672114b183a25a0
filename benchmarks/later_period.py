"""Five labels in every task, and the later period as the test: Sidelight beside GPBoost.

    pip install gpboost
    python benchmarks/later_period.py [--draws 5]

The first two thirds of the time train, with five labels a task, and the last third tests. GPBoost has a
random intercept for each task, and is shown at the best of its numbers of trees on the test rows.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl
from measure import report

LABELS, ROUNDS = 5, (10, 30, 100, 300)
CASES = {"tables/hotel_rate": "x_arrival_date", "parkinsons": "day"}


def gpboost_predictions(x: Any, y: Any, task: Any, known: Any, later: Any) -> list[Any]:
    import gpboost

    words = x.select_dtypes(exclude="number")
    x = x.assign(**{name: pd.factorize(words[name])[0] for name in words})
    options = {
        "learning_rate": 0.1,
        "line_search_step_length": True,
        "max_depth": 4,
        "min_data_in_leaf": 5,
        "verbose": -1,
    }
    found = []
    for rounds in ROUNDS:
        rows = gpboost.Dataset(x[known], y[known], categorical_feature=list(words))
        model = gpboost.train(options, rows, rounds, gp_model=gpboost.GPModel(group_data=task[known]))
        found.append(model.predict(x[later], group_data_pred=task[later])["response_mean"])
    return found


def errors(table: Any, time_column: str, seed: int) -> list[float]:
    """Sidelight's RMSE with each row's time and without, and then GPBoost's with each number of trees."""
    table = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    time, x, y = table[time_column], table.filter(regex="^x_"), table.label.to_numpy()
    if not pd.api.types.is_numeric_dtype(time):
        time = pd.to_datetime(time)
    task, earlier = pd.factorize(table.task)[0], (time <= time.quantile(2 / 3)).to_numpy()
    known = earlier & (pd.Series(earlier).groupby(task).cumsum() <= LABELS).to_numpy()
    later, labels = ~earlier & np.isin(task, task[known]), np.where(known, y, np.nan)[earlier]
    found = [
        sl.TaskRegressor(random_state=seed)
        .fit(x[earlier], labels, task=task[earlier], time=given)
        .predict(x[later], task=task[later])
        for given in (time[earlier], None)
    ]
    if time_column in x:
        days, turn = (time - time.min()).dt.days, 2 * np.pi * time.dt.day_of_year / 365.25
        x = x.assign(**{time_column: days}, sin=np.sin(turn), cos=np.cos(turn), weekday=time.dt.weekday)
    found += gpboost_predictions(x, y, task, known, later)
    return [float(np.sqrt(np.mean((own - y[later]) ** 2))) for own in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name, time_column in CASES.items():
        table = pd.read_csv(options.shared / "data" / f"{name}.csv.gz")
        seeds = range(options.first_seed, options.first_seed + options.draws)
        ours, untimed, *peer = np.mean([errors(table, time_column, seed) for seed in seeds], axis=0)
        detail = f"{ours:.2f} with time, {untimed:.2f} without; GPBoost {min(peer):.2f}"
        report(f"{name}: RMSE over GPBoost's", ours / min(peer), "<= 1", detail)


if __name__ == "__main__":
    main()
