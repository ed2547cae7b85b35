"""The source files that a script runs, so that editing one reruns exactly the jobs that use it."""

import ast
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path


def import_closure(file: Path, roots: Sequence[Path]) -> set[Path]:
    """`file`, and every module under `roots` that it imports, directly or not."""
    found, waiting = set(), [file]
    while waiting:
        current = waiting.pop()
        if current not in found:
            found.add(current)
            waiting += imported_files(current, roots)
    return found


def imported_files(file: Path, roots: Sequence[Path]) -> list[Path]:
    """The modules under `roots` that `file` itself imports.

    Imports inside functions count; those under `if TYPE_CHECKING` do not. A package's
    `__init__.py` counts when a name is taken from it.
    """
    found = []
    for level, candidates in _imports(file):
        places = [file.absolute().parents[level - 1]] if level else roots
        files = (module_file(name, places) for name in candidates)
        found += [module for module in files if module][:1]
    return found


def module_file(name: str, roots: Sequence[Path]) -> Path | None:
    for root in roots:
        stem = root.joinpath(*name.split("."))
        for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
            if path.is_file():
                return path
    return None


@cache
def _imports(file: Path) -> list[tuple[int, tuple[str, ...]]]:
    """For each import, its leading dots and the modules that it may mean, likeliest first."""
    return list(_walk(ast.parse(file.read_bytes(), file)))


def _walk(node: ast.AST) -> Iterator[tuple[int, tuple[str, ...]]]:
    match node:
        case ast.Import(names):
            yield from ((0, (alias.name,)) for alias in names)
        case ast.ImportFrom(str(module), names, level):
            yield from ((level, (f"{module}.{alias.name}", module)) for alias in names)
        case ast.ImportFrom(None, names, level):
            yield from ((level, (alias.name, "__init__")) for alias in names)
        case ast.If(ast.Name("TYPE_CHECKING")) | ast.expr():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _walk(child)
