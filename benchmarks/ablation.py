"""What each part of a default fit earns: the table in docs/ablation.md.

    python benchmarks/ablation.py choose | report [--draws 2] [--suites tables talk] [--keep runs.csv]

Each candidate and each heuristic is turned off in turn, on the jobs that use it. Its worth is how much the
loss then rises, and its time is how much of the fit's CPU time is then saved. Both are geometric means.
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ablation_jobs import HALVES, Job, jobs_of
from measure import hold_peers_to
from sidelight._job import ABLATION, Ablation

WHOLE = "(nothing)"
# The peers' scripts report the seeds before this one.
FIRST_SEED = 10
# Candidates are grouped by the first pattern that their name has. Any other name is a part of its own.
GROUPS = {
    "self-trained probe": "self-trained-probe",
    "probe": "probe",
    "models of the other columns": "other columns alone",
    "linear model of the embeddings": "embeddings alone",
    "tasks: centred views of a signal": " on the .*centred",
    "signals: side data through a view": r"(direct|distillation|propagation)\b.*, VIEW",
    "signals: kernel on a view": "VIEW.*kernel",
    "signals: ridge on a view": "VIEW",
    "propagation on the inputs": "propagation on the inputs",
    "propagation on both": "propagation:with_inputs",
    "propagation on the side data": "propagation",
    "direct: process on predicted side data": "direct.* by ",
    "direct: network": "direct.*dense|multi-task",
    "direct: linear": "direct",
    "distillation: process teaches trees": "both by gaussian-process",
    "distillation: from other targets": "distillation:imitation",
    "distillation: kernel student": "distillation.*kernel",
    "distillation: linear student": "distillation",
    "Gaussian process": "gaussian-process",
    "bagged trees": "bagged-trees",
    "boosted trees": "boosted-trees",
    "generalised linear model": "glm",
    "network": "dense encoder",
    "tasks: weighted kernel": "weighted, kernel",
    "tasks: weighted linear": "weighted, linear",
    "tasks: centred": "centred",
    "kernel ridge": "(plain|pooled), kernel",
    "logistic regression": "softmax loss",
    "ridge regression": "squared loss|pooled, (linear|ridge)",
}
VIEWS = "(steps|(normalised )?(slope|convolutions)|quantiles|band powers|filter energies)"


def part_of(name: str) -> str:
    patterns = ((part, pattern.replace("VIEW", VIEWS)) for part, pattern in GROUPS.items())
    return next((part for part, pattern in patterns if re.search(pattern, name)), name)


def fit_without(job: Job, seed: int, names: list[str]) -> tuple[dict[str, Any], set[str]]:
    """The job's loss and time without the parts of these names, and the names that it met."""
    ablation = Ablation(names, set())
    ABLATION.set(ablation)
    start = time.process_time()
    loss = job.loss(seed)
    return {"loss": loss, "seconds": time.process_time() - start}, ablation.met


def ablate(job: Job, seeds: range) -> list[dict[str, Any]]:
    lines = []
    for seed in seeds:
        # The first fit also reads the data, and embeds it.
        _, met = fit_without(job, seed, [])
        for part in [WHOLE, *sorted(set(map(part_of, met)))]:
            found, _ = fit_without(job, seed, [name for name in met if part_of(name) == part])
            lines.append(
                {"suite": job.suite, "job": f"{job.data}, {job.setting}", "seed": seed, "part": part} | found
            )
    return lines


def worth(runs: pd.DataFrame) -> pd.DataFrame:
    """For each part and job, the logarithms of the loss and the time without it, over those with it."""
    whole = runs[runs.part == WHOLE].drop(columns="part")
    paired = runs[runs.part != WHOLE].merge(whole, on=["suite", "job", "seed"], suffixes=("", "_whole"))
    # A job with no error at all would have no ratio.
    totals = paired.groupby(["part", "suite", "job"]).sum() + 1e-3
    ratios = {"loss": totals.loss / totals.loss_whole, "seconds": totals.seconds / totals.seconds_whole}
    return np.log(pd.DataFrame(ratios)).reset_index()


def print_table(found: pd.DataFrame) -> None:
    print("| Part | Jobs | Worth | Most in a suite | Most in a job | Time |\n" + "|---" * 6 + "|")
    for part, own in sorted(found.groupby("part"), key=lambda pair: -pair[1].loss.mean()):
        suites, best = own.groupby("suite").loss.mean(), own.loc[own.loss.idxmax()]
        cells = (
            part,
            len(own),
            f"{np.expm1(own.loss.mean()):+.1%}",
            f"{np.expm1(suites.max()):+.1%} ({suites.idxmax()})",
            f"{np.expm1(best.loss):+.1%} ({best.job})",
            f"{-np.expm1(own.seconds.mean()):.0%}",
        )
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--suites", nargs="+", help="by default, all")
    parser.add_argument("--keep", type=Path, help="a CSV file for every fit's loss and time")
    options = parser.parse_args()
    hold_peers_to(1)
    jobs = [job for job in jobs_of(options.half) if job.suite in (options.suites or [job.suite])]
    work = partial(ablate, seeds=range(FIRST_SEED, FIRST_SEED + options.draws))
    with ProcessPoolExecutor() as pool:
        runs = pd.DataFrame(line for lines in pool.map(work, jobs) for line in lines)
    if options.keep:
        runs.to_csv(options.keep, index=False)
    print_table(worth(runs))


if __name__ == "__main__":
    main()
