"""Rules as users write them, in Python or in a YAML file."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from pydantic import NonNegativeFloat, PositiveFloat, ValidationError, field_validator

from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.settings import Settings

FORMAT_VERSION = 1

Checked = TypeVar("Checked", bound=Settings)


class Rule(Settings):
    """How one column may change, in its own units. docs/reference.md gives the defaults."""

    direction: Literal["up", "down"] | None = None
    min: float | None = None
    max: float | None = None
    step: NonNegativeFloat | None = None
    noise: NonNegativeFloat | None = None
    scale: PositiveFloat | None = None
    cost: PositiveFloat = 1.0
    links: dict[Any, float] | None = None
    levels: list[Any] | None = None
    order: list[Any] | None = None

    @field_validator("direction", mode="before")
    @classmethod
    def _any_case(cls, direction: object) -> object:
        return plain(direction) if isinstance(direction, str) else direction


class RulesFile(Settings):
    version: int = FORMAT_VERSION
    actionable: dict[Any, Any] | list[Any] | None = None
    covariance: dict[Any, dict[Any, float]] | None = None
    ignore: list[Any] | None = None


def check(kind: type[Checked], given: object, place: str) -> Checked:
    """Validate a mapping, with errors that say where the fault is and what was probably meant."""
    if not isinstance(given, Mapping):
        raise ValueError(f"{place}: expected settings by name, not {given!r}.")
    names = Vocabulary(kind.model_fields)
    settings = {names.require(key, f"{place}: there is no setting"): given[key] for key in given}
    if len(settings) < len(given):
        raise ValueError(f"{place}: a setting is given twice, in two spellings.")
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(
            f"{place}: {fault['loc'][0]} cannot be {fault['input']!r}. {fault['msg']}."
        ) from None


def read_rules(path: str | os.PathLike[str]) -> RulesFile:
    """A rules file, or a bare mapping or list of columns as `actionable` takes it in Python."""
    try:
        with Path(path).open("rb") as stream:
            content = yaml.load(stream, _TextLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(content, dict) or not {"version", "actionable"} & set(map(plain, content)):
        content = {"actionable": content}
    version = {plain(key): value for key, value in content.items()}.get("version", FORMAT_VERSION)
    if plain(version) != plain(FORMAT_VERSION):
        raise ValueError(
            f"{path} has version {version!r}, and this release reads version {FORMAT_VERSION}. "
            "If a later release wrote it, upgrade expect-recourse."
        )
    return check(RulesFile, content, str(path))


class _TextLoader(yaml.SafeLoader):
    """Reads each value as text, since YAML would make False of the level `no` and 8 of `010`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
