"""Recourse that survives being followed imprecisely.

The public names load on first use, so importing the package costs nothing and needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expect_recourse.io.tables import read_table
    from expect_recourse.methods.learned import Learned
    from expect_recourse.user.advising import Advisor, advise
    from expect_recourse.user.auditing import audit
    from expect_recourse.user.learning import learn
    from expect_recourse.user.results import Advice
    from expect_recourse.user.retraining import retrain
    from expect_recourse.user.schema.features import Features

__all__ = [
    "Advice",
    "Advisor",
    "Features",
    "Learned",
    "advise",
    "audit",
    "learn",
    "read_table",
    "retrain",
]

_HOMES = {
    "Advice": "user.results",
    "Advisor": "user.advising",
    "Features": "user.schema.features",
    "Learned": "methods.learned",
    "advise": "user.advising",
    "audit": "user.auditing",
    "learn": "user.learning",
    "read_table": "io.tables",
    "retrain": "user.retraining",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
