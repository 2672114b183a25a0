"""Good models from few labels, by using side information and related tasks.

Which rows to label: `select_rows`.
Side information: `SideClassifier`, `SideRegressor`, `SideEncoder`, `patterns` and `encoders`.
Many tasks: `select_tasks`, `TaskClassifier`, `TaskRegressor` and `discrepancy`.
Evidence that either helped: `assess`.
A fitted model also has `predict_interval` or `predict_set`, `explain`, `check` and `evaluate`.
Simulated data to try them on, which needs pandas: `datasets`.
"""

import importlib
from typing import TYPE_CHECKING

from ._native import VERSION as __version__

if TYPE_CHECKING:
    from . import encoders, patterns
    from ._answers import Check, Explanation, Scores, SignalEvidence, SuspectLabels
    from ._assess import Assessment, assess
    from ._assignments import Admission, Assignment, Assignments
    from ._base import FittedEncoder, Search
    from ._job import SidelightWarning
    from ._load import load
    from ._rows import RowPlan, select_rows
    from ._select import Discrepancies, TaskPlan, discrepancy, select_tasks
    from ._side import SideClassifier, SideEncoder, SideRegressor
    from ._tasks import TaskClassifier, TaskRegressor
    from ._validation import LabelledKFold, LabelledScorer
else:
    # Names load on first use, so that the command does not wait for scikit-learn to import.
    _MODULES = {
        "_answers": ["Check", "Explanation", "Scores", "SignalEvidence", "SuspectLabels"],
        "_assess": ["Assessment", "assess"],
        "_assignments": ["Admission", "Assignment", "Assignments"],
        "_base": ["FittedEncoder", "Search"],
        "_job": ["SidelightWarning"],
        "_load": ["load"],
        "_rows": ["RowPlan", "select_rows"],
        "_select": ["Discrepancies", "TaskPlan", "discrepancy", "select_tasks"],
        "_side": ["SideClassifier", "SideEncoder", "SideRegressor"],
        "_tasks": ["TaskClassifier", "TaskRegressor"],
        "_validation": ["LabelledKFold", "LabelledScorer"],
    }

    def __getattr__(name: str) -> object:
        if name in ("dask", "datasets", "encoders", "patterns"):
            return importlib.import_module(f".{name}", __name__)
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)


__all__ = [
    "Admission",
    "Assessment",
    "Assignment",
    "Assignments",
    "Check",
    "Discrepancies",
    "Explanation",
    "FittedEncoder",
    "LabelledKFold",
    "LabelledScorer",
    "RowPlan",
    "Scores",
    "Search",
    "SideClassifier",
    "SideEncoder",
    "SideRegressor",
    "SidelightWarning",
    "SignalEvidence",
    "SuspectLabels",
    "TaskClassifier",
    "TaskPlan",
    "TaskRegressor",
    "__version__",
    "assess",
    "discrepancy",
    "encoders",
    "load",
    "patterns",
    "select_rows",
    "select_tasks",
]
