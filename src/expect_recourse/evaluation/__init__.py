"""Judge and explain plans from any source."""

from expect_recourse.evaluation.scores import Scores, evaluate

__all__ = ["Scores", "evaluate"]
