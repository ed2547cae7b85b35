"""The settings that `advise`, `learn` and `audit` have in common."""

from typing import Any, Literal

import torch
from pydantic import Field, field_validator

from expect_recourse.settings import Settings


class Terms(Settings):
    max_invalidation: float = Field(default=0.1, gt=0, lt=1)
    max_changes: int | None = Field(default=None, ge=1)
    norm: Literal[1, 2] = 1
    confidence: float = Field(default=0.99, ge=0.5, lt=1)
    seed: int = 0
    device: str = "cpu"

    @field_validator("device", mode="before")
    @classmethod
    def _usable(cls, device: Any) -> str:
        try:
            torch.zeros(1, dtype=torch.float64, device=device).item()
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise ValueError(f"torch cannot compute in float64 there: {error}") from None
        return str(device)
