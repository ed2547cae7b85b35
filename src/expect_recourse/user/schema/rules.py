"""Rules as users write them, in Python or in a YAML file."""

import math
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import (
    NonNegativeFloat,
    PlainValidator,
    PositiveFloat,
    ValidationError,
    field_validator,
)

from expect_recourse.io.spelling import Vocabulary, brief, plain
from expect_recourse.settings import Settings

FORMAT_VERSION = 1

MOST_BYTES, MOST_VALUES, DEEPEST = 2**20, 20_000, 20

Checked = TypeVar("Checked", bound=Settings)


def _bound(given: Any) -> float | str | None:
    """A number, which may be infinite, or else the text of an expression."""
    if given is None:
        return None
    try:
        number = float(given.lower().replace(".inf", "inf") if isinstance(given, str) else given)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isnan(number):
        return number
    if not isinstance(given, str):
        raise ValueError("expected a number or an expression")
    return given


Bound = Annotated[float | str | None, PlainValidator(_bound)]


class Wording(Settings):
    """What may be said of any column, frozen or derived ones too."""

    label: str | None = None
    unit: str | None = None
    labels: dict[Any, str] | None = None
    special: list[float] | None = None


class Rule(Wording):
    """How one column may change, in its own units. docs/rules.md gives the defaults."""

    direction: Literal["up", "down"] | None = None
    min: Bound = None
    max: Bound = None
    within: tuple[Bound, Bound] | None = None
    range: tuple[float, float] | None = None
    step: NonNegativeFloat | None = None
    grid: PositiveFloat | list[float] | None = None
    noise: NonNegativeFloat | None = None
    relative_noise: NonNegativeFloat | None = None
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
    actionable: Any = None
    covariance: Any = None
    ignore: list[Any] | None = None
    one_hot: dict[Any, list[Any]] | None = None
    derived: dict[Any, Any] | None = None
    constraints: list[Any] | None = None
    describe: dict[Any, Any] | None = None


def check(kind: type[Checked], given: object, place: str) -> Checked:
    """Validate a mapping, with errors that say where the fault is and what was probably meant."""
    if not isinstance(given, Mapping):
        raise ValueError(f"{place}: expected settings by name, not {brief(given)}.")
    names = Vocabulary(kind.model_fields)
    settings = {names.require(key, f"{place}: there is no setting"): given[key] for key in given}
    if len(settings) < len(given):
        raise ValueError(f"{place}: a setting is given twice, in two spellings.")
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(
            f"{place}: {fault['loc'][0]} cannot be {brief(fault['input'])}. {fault['msg']}."
        ) from None


def read_rules(path: str | os.PathLike[str]) -> RulesFile:
    """A rules file, or a bare mapping or list of columns as `actionable` takes it in Python."""
    if Path(path).stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of 1 MiB for a rules file.")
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
            f"{path} has version {brief(version)}, and this release reads version "
            f"{FORMAT_VERSION}. If a later release wrote it, upgrade expect-recourse."
        )
    return check(RulesFile, content, str(path))


class _TextLoader(yaml.SafeLoader):
    """Reads each value as text, since YAML would make False of the level `no` and 8 of `010`."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._depth, self._values = 0, 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts an alias at its full size, since a few nested ones can stand for billions."""
        mark, before = self.peek_event().start_mark, self._values
        is_alias, self._depth = self.check_event(yaml.AliasEvent), self._depth + 1
        if self._depth > DEEPEST:
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias with no size yet is inside what it stands for, and so endless.
        self._values += self._sizes.get(id(node), MOST_VALUES) if is_alias else 1
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MOST_VALUES:
            problem = f"it holds more than {MOST_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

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
