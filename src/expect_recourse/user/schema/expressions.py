"""Arithmetic on columns, as a rule may state it. It is parsed and interpreted, never run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NoReturn

import torch
from torch import Tensor

from expect_recourse.io.spelling import Vocabulary, brief

MOST_LETTERS = 500

_DEEPEST, _MOST_DECIMALS = 100, 16
_QUOTE = "A column whose name is not one word goes in backticks, as in `monthly income`."
_HINTS = {"^": "A power is written **.", "%": "Write 40% as 0.4. " + _QUOTE}

Values = Mapping[Hashable, Tensor]
_Node = Callable[[Values], Tensor]


def _with_a_slope(rounding: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A search should see through rounding to what moves it."""
    return lambda x, **options: rounding(x.detach(), **options) + (x - x.detach())


rounded = _with_a_slope(torch.round)

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "abs": torch.abs,
    "sqrt": torch.sqrt,
    "log": torch.log,
    "exp": torch.exp,
    "round": rounded,
    "floor": _with_a_slope(torch.floor),
    "ceil": _with_a_slope(torch.ceil),
    "min": lambda *values: reduce(torch.minimum, values),
    "max": lambda *values: reduce(torch.maximum, values),
}


@dataclass(frozen=True)
class Expression:
    text: str
    names: frozenset[Hashable]
    _node: _Node = field(compare=False, repr=False)

    def __call__(self, values: Values) -> Tensor:
        return self._node(values)

    def __str__(self) -> str:
        return self.text


def arithmetic(text: object, columns: Vocabulary, place: str) -> Expression:
    parser = _Parser(text, columns, place)
    node = parser.compile(parser.tree)
    return Expression(parser.text, frozenset(parser.used), node)


def comparisons(text: object, columns: Vocabulary, place: str) -> list[Expression]:
    """One for each sign in "a <= b <= c". Its value is zero or more exactly where it holds."""
    parser = _Parser(text, columns, place)
    tree = parser.tree
    if not isinstance(tree, ast.Compare):
        parser.fail("it must compare two sides with <, <=, > or >=", tree)
    sides, found = [tree.left, *tree.comparators], []
    for left, sign, right in zip(sides, tree.ops, sides[1:], strict=False):
        if not isinstance(sign, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            parser.fail("only <, <=, > and >= compare; for a fixed relation use links", right)
        parser.used = set()
        low, high = map(
            parser.compile, (left, right) if isinstance(sign, ast.Lt | ast.LtE) else (right, left)
        )
        strictly = torch.finfo(torch.float64).tiny * isinstance(sign, ast.Lt | ast.Gt)

        def slack(values: Values, parts: Any = (low, high, strictly)) -> Tensor:
            return parts[1](values) - parts[0](values) - parts[2]

        found.append(Expression(parser.text, frozenset(parser.used), slack))
    return found


class _Parser:
    def __init__(self, text: object, columns: Vocabulary, place: str) -> None:
        if not isinstance(text, str) or len(text) > MOST_LETTERS:
            raise ValueError(
                f"{place}: expected a formula of up to {MOST_LETTERS} letters, not {brief(text)}."
            )
        self.text, self.columns, self.place = " ".join(text.split()), columns, place
        self.used: set[Hashable] = set()
        # Each name gives way to as many underscores, so that places in the text stay the same.
        names = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)")
        self.names = {found.start(): found[1] or found[2] for found in names.finditer(self.text)}
        source = names.sub(lambda found: "_" * len(found[0]), self.text)
        if stray := re.search(r"[^ _0-9eE.,()+\-*/<>=!]", source):
            self.fail(
                f"{stray[0]!r} has no meaning here. {_HINTS.get(stray[0], _QUOTE)}", stray.start()
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(source, mode="eval").body
        except SyntaxError as error:
            self.fail(f"this cannot be read. {_QUOTE}", (error.offset or len(source) + 1) - 1)

    def fail(self, why: str, at: ast.expr | int) -> NoReturn:
        offset = at if isinstance(at, int) else at.col_offset
        stop = "" if why[-1] in ".?" else "."
        raise ValueError(f"{self.place}: {why}{stop}\n    {self.text}\n    {' ' * offset}^")

    def compile(self, node: ast.expr, depth: int = 0) -> _Node:
        if depth > _DEEPEST:
            self.fail("it is nested too deeply", node)

        def part(child: ast.expr) -> _Node:
            return self.compile(child, depth + 1)

        match node:
            case ast.Constant(int() | float() as number):
                constant = torch.tensor(float(str(number)), dtype=torch.float64)
                return lambda _: constant
            case ast.Name() if node.col_offset in self.names:
                spelling = self.names[node.col_offset]
                if self.columns.position(spelling) < 0:
                    self.fail(
                        f"there is no column {spelling!r}. {self.columns.hint(spelling)}", node
                    )
                self.used.add(name := self.columns.get(spelling))
                return lambda values: values[name]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, child):
                factor, inner = -1 if isinstance(sign, ast.USub) else 1, part(child)
                return lambda values: factor * inner(values)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                apply, first, second = _OPERATORS[type(sign)], part(left), part(right)
                return lambda values: apply(first(values), second(values))
            case ast.Call(ast.Name() as called, arguments, []):
                return self._call(called, arguments, part)
        self.fail("only numbers, columns, + - * / **, and functions can stand here", node)

    def _call(
        self, called: ast.Name, arguments: list[ast.expr], part: Callable[..., _Node]
    ) -> _Node:
        name, options = self.names.get(called.col_offset, "").lower(), {}
        if name not in _FUNCTIONS:
            self.fail(f"there is no function {name!r}. {Vocabulary(_FUNCTIONS).hint(name)}", called)
        match name, arguments:
            case "round", [value, ast.Constant(int() as decimals)] if decimals < _MOST_DECIMALS:
                arguments, options = [value], {"decimals": decimals}
        if (len(arguments) < 2) if name in ("min", "max") else (len(arguments) != 1):
            self.fail(f"{name} does not take these {len(arguments)} values", called)
        function, inner = _FUNCTIONS[name], [*map(part, arguments)]
        return lambda values: function(*(node(values) for node in inner), **options)
