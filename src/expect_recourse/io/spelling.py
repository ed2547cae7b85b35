"""Match names and levels whatever their letter case and spacing, and suggest what was meant."""

import difflib
import reprlib
import unicodedata
from collections.abc import Hashable, Iterable
from functools import cached_property
from numbers import Integral, Real
from typing import Any

_MOST_LISTED, _LONGEST_SHOWN = 12, 120


def plain(value: object) -> str:
    """What is left of a name or level without case and stray spaces. 2.0 and "2" are alike."""
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        value = int(float(value))
    return " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()


def brief(value: object) -> str:
    """`repr`, cut short enough for a message."""
    shortener = reprlib.Repr()
    shortener.maxstring, shortener.maxlevel = _LONGEST_SHOWN, 2
    return shortener.repr(value)


def _number(value: Any) -> float | None:
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None


class Vocabulary:
    """Known names or levels. A spelling that could mean two of them means neither."""

    def __init__(self, known: Iterable[Hashable]) -> None:
        self.known: list[Any] = list(known)
        self._exact = {value: position for position, value in enumerate(self.known)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        loose: dict[str, int] = {}
        for position, key in enumerate(map(plain, self.known)):
            first = loose.setdefault(key, position)
            if first >= 0 and self.known[first] != self.known[position]:
                loose[key] = -1
        return loose

    @cached_property
    def _numbers(self) -> dict[tuple[bool, float | None], list[int]]:
        numbers: dict[tuple[bool, float | None], list[int]] = {}
        for position, known in enumerate(self.known):
            numbers.setdefault((isinstance(known, str), _number(known)), []).append(position)
        return numbers

    def position(self, value: Hashable) -> int:
        """Where the value stands among the known ones, or -1."""
        if value in self._exact:
            return self._exact[value]
        return self._loose[key] if (key := plain(value)) in self._loose else self._by_value(value)

    def _by_value(self, value: Hashable) -> int:
        """A number matches text for that number. Two texts, such as 1.1 and 1.10, stay two."""
        if (number := _number(value)) is None:
            return -1
        found = self._numbers.get((not isinstance(value, str), number), [])
        return found[0] if len({self.known[position] for position in found}) == 1 else -1

    def get(self, value: Hashable, default: Any = None) -> Any:
        position = self.position(value)
        return default if position < 0 else self.known[position]

    def require(self, value: Hashable, complaint: str) -> Any:
        """The known spelling, or a ValueError that reads "<complaint> 'value'. Did you mean"."""
        if self.position(value) < 0:
            raise ValueError(f"{complaint} {brief(value)}. {self.hint(value)}")
        return self.get(value)

    def hint(self, value: Hashable) -> str:
        spellings = {plain(known): known for known in self.known}
        if close := difflib.get_close_matches(plain(value), spellings, n=1):
            return f"Did you mean {spellings[close[0]]!r}?"
        more = ", ..." if len(self.known) > _MOST_LISTED else "."
        return f"Choose from {', '.join(map(repr, self.known[:_MOST_LISTED]))}{more}"
