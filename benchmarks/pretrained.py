"""Few labels on text and photos: what do pretrained encoders gain, and what do side data and tasks add?

    python benchmarks/pretrained.py [encoders side tasks] [--draws 5]

The sets and the splits are those of `peers/pretrained_quality.py`, on other draws than its own. A cell is the
balanced accuracy in percent. Two thirds of the rows train, and the others test.

encoders  With 2, 5 or 20 labels a class: without the switch, with it, and with other text encoders.
side      The same labels, without and with the side data of the training rows.
tasks     Half of the tasks have 2, 5 or 20 labels a class. One model pools them, and the other is given the
          tasks. The scores are of the labelled tasks' test rows, and of the other tasks'.
"""

import importlib
import sys
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import sidelight as sl
from measure import table_arguments

# The peer's script has the draws below 3, and the probes' constants were chosen on those from 9 to 19.
FIRST_SEED = 20
LABELS_PER_CLASS = (2, 5, 20)
TEXT_ENCODERS = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def percent(truth: Any, predicted: Any) -> float:
    return 100 * balanced_accuracy_score(truth, predicted)


def pooled(train: pd.DataFrame, test: pd.DataFrame, seed: int, pretrained: Any, side: Any = None) -> Any:
    model = sl.SideClassifier(pretrained=pretrained, random_state=seed)
    return model.fit(train.filter(regex="^x_"), train.label, side=side).predict(test.filter(regex="^x_"))


def with_labels(train: pd.DataFrame, by: list[str], count: int) -> pd.DataFrame:
    return train.assign(label=train.label.where(train.groupby(by).cumcount() < count))


def encoders(train: pd.DataFrame, test: pd.DataFrame, count: int, seed: int) -> Iterator[tuple[str, float]]:
    train = with_labels(train, ["label"], count)
    choices = {"without": False, "pretrained": True} | (TEXT_ENCODERS if "x_text" in train else {})
    for name, pretrained in choices.items():
        yield name, percent(test.label, pooled(train, test, seed, pretrained))


def side(train: pd.DataFrame, test: pd.DataFrame, count: int, seed: int) -> Iterator[tuple[str, float]]:
    train = with_labels(train, ["label"], count)
    if not (columns := train.filter(regex="^c_")).empty:
        yield "without side data", percent(test.label, pooled(train, test, seed, True))
        yield "with", percent(test.label, pooled(train, test, seed, True, columns))


def tasks(train: pd.DataFrame, test: pd.DataFrame, count: int, seed: int) -> Iterator[tuple[str, float]]:
    if "task" not in train:
        return
    every = np.random.default_rng(seed).permutation(sorted(set(train.task)))
    labelled = every[: len(every) // 2]
    train = with_labels(train, ["task", "label"], count)
    train = train.assign(label=train.label.where(train.task.isin(labelled)))
    model = sl.TaskClassifier(pretrained=True, random_state=seed)
    model.fit(train.filter(regex="^x_"), train.label, task=train.task)
    predicted = {
        "pooled": pooled(train, test, seed, True),
        "tasks": model.predict(test.filter(regex="^x_"), task=test.task),
    }
    is_labelled = test.task.isin(labelled).to_numpy()
    for (rows, where), name in product([("labelled", is_labelled), ("other", ~is_labelled)], predicted):
        yield f"{rows}: {name}", percent(test.label[where], predicted[name][where])


def main() -> None:
    studies = {study.__name__: study for study in (encoders, side, tasks)}
    parser = table_arguments(__doc__, draws=5)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help="by default, all")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    sys.path.append(str(options.shared / "peers"))
    warnings.simplefilter("ignore")
    tables = importlib.import_module("pretrained_quality").tables(options.shared / "data" / "pretrained")
    tables = {name: table for name, table in tables.items() if name.startswith(tuple(options.only))}
    seeds = range(options.first_seed, options.first_seed + options.draws)
    for study in options.studies or studies:
        lines = []
        for (name, table), count, seed in product(tables.items(), LABELS_PER_CLASS, seeds):
            rows = table.iloc[np.random.default_rng(seed).permutation(len(table))]
            train, test = rows[len(rows) // 3 :], rows[: len(rows) // 3]
            if scores := dict(studies[study](train, test, count, seed)):
                lines.append({"set": name, "labels": count} | scores)
        means = pd.DataFrame(lines).groupby(["set", "labels"]).mean()
        print(f"\n{study}\n{means.round(1).to_string()}", flush=True)


if __name__ == "__main__":
    main()
