"""R² on generated jobs in which the day of the month means nothing, or decides the label.

    python benchmarks/day_of_month.py

For the figures without the cycle, set `MONTH_AMPLITUDE` in `features/kinds/date.rs` to 0.
"""

import numpy as np
import pandas as pd

import sidelight as sl

# Each job's name, labels and draws.
JOBS = [("nothing", 30, 40), ("nothing", 100, 10), ("a wave", 100, 4), ("the first five days", 200, 2)]


def score(job: str, labels: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    rows = labels + 500
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 1095, rows), unit="D")
    X = pd.DataFrame({"on": days})
    if job == "nothing":
        X = X.assign(a=rng.normal(size=rows), b=rng.normal(size=rows))
        season = np.sin(2 * np.pi * days.dayofyear / 365)
        y = X.a + 0.5 * X.b + (days.day_of_week >= 5) + season + 0.7 * rng.normal(size=rows)
    elif job == "a wave":
        X = X.assign(a=rng.normal(size=rows))
        y = X.a + np.cos(2 * np.pi * days.day / 30.5) + 0.5 * rng.normal(size=rows)
    else:
        y = 3 * (days.day <= 5) + 0.3 * rng.normal(size=rows)
    return sl.SideRegressor(n_jobs=1).fit(X[:labels], y[:labels]).score(X[labels:], y[labels:])


if __name__ == "__main__":
    for job, labels, draws in JOBS:
        print(f"{job}, {labels} labels: {np.mean([score(job, labels, seed) for seed in range(draws)]):.3f}")
