"""Run the speed and memory benchmarks, each in its own process, and print their figures beside their targets.

    python benchmarks/run.py [default_fit small_jobs training ...]

It needs the package with its `test` and `torch` extras, CatBoost, aeon, and an otherwise idle machine.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

import torch

# The thread counts at which each runs; None leaves it all the cores.
BENCHMARKS: dict[str, list[int | None]] = {
    "default_fit": [None],
    "small_jobs": [2],
    "scaling": [None],
    "training": [1, 2],
    "serving": [2],
    "embedding_speed": [1, 2],
    "signal_speed": [1],
    "discrepancy": [1, 2],
    "million_tasks": [None],
    "side_scaling": [None],
    "table_sizes": [None],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="by default, all")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")

    print(f"{platform.machine()}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}")
    failures = 0
    for name in names:
        for threads in BENCHMARKS[name]:
            print(f"\n== {name}, threads: {threads or 'all'}", flush=True)
            flags = ["--threads", str(threads)] if threads else []
            script = Path(__file__).with_name(f"{name}.py")
            failures += subprocess.run([sys.executable, script, *flags], check=False).returncode != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
