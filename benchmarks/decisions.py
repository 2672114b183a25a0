"""Does `decide` keep its precision on fresh rows of real tables, and how many does it answer?

    python benchmarks/decisions.py [--draws 10]

Each draw labels some rows at random, and tests on up to 4,000 others. `kept` is the share of the draws that
answer any row in which the answers reach the precision. `by_threshold` is the same for a logistic regression
that answers where its probability reaches the precision.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sidelight as sl
from measure import table_arguments

# Each with the precision that is asked for: above what answering every row would give.
JOBS = {
    "tables/mortgage_denial": 0.93,
    "tables/vote_2016": 0.8,
    "tables/cracker_brand": 0.7,
    "tables/breast_survival": 0.75,
    "landmine": 0.97,
    "har_subjects": 0.97,
    "gas_drift": 0.99,
    "pendigits_writers": 0.95,
}
LABELS, TESTED = (200, 1000), 4000


def is_kept(decided: np.ndarray, truth: np.ndarray, precision: float) -> float:
    is_answered = pd.notna(decided)
    return (
        float(np.mean(decided[is_answered] == truth[is_answered]) >= precision)
        if is_answered.any()
        else np.nan
    )


def measure(table: pd.DataFrame, labels: int, precision: float, seed: int) -> dict[str, float]:
    rows = table.sample(min(len(table), labels + TESTED), random_state=seed)
    X, y = rows.filter(regex="^x_"), rows.label.to_numpy()
    decided = (
        sl.SideClassifier(random_state=seed)
        .fit(X[:labels], y[:labels])
        .decide(X[labels:], precision=precision)
    )
    numbers = pd.get_dummies(X)
    peer = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(
        numbers[:labels], y[:labels]
    )
    is_sure = peer.predict_proba(numbers[labels:]).max(axis=1) >= precision
    theirs = np.where(is_sure, peer.predict(numbers[labels:]), None)  # type: ignore[call-overload]
    return {
        "answered": pd.notna(decided).mean(),
        "kept": is_kept(decided, y[labels:], precision),
        "by_threshold": is_kept(theirs, y[labels:], precision),
    }


def main() -> None:
    options = table_arguments(__doc__, draws=10).parse_args()
    warnings.simplefilter("ignore")
    lines = []
    for name, precision in JOBS.items():
        table = pd.read_csv(options.shared / "data" / f"{name}.csv.gz").dropna(subset="label")
        for labels in LABELS:
            job = {"table": Path(name).name, "precision": precision, "labels": labels}
            lines += [job | measure(table, labels, precision, seed) for seed in range(options.draws)]
    found = pd.DataFrame(lines)
    print(found.groupby(["table", "precision", "labels"], sort=False).mean().round(2).to_string())
    print(found[["kept", "by_threshold"]].agg(["mean", "count"]).round(3))


if __name__ == "__main__":
    main()
