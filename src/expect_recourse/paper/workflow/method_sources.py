"""Find a method's class from where the config says that it is."""

import pkgutil
import sys
from pathlib import Path
from typing import Any


def load_class(source: str) -> Any:
    """From `package.module:Class` or `path/to/file.py:Class`."""
    place, _, name = source.rpartition(":")
    if not place.endswith(".py"):
        return pkgutil.resolve_name(source)
    file = Path(place).resolve(strict=True)
    sys.path.insert(0, str(file.parent))
    return pkgutil.resolve_name(f"{file.stem}:{name}")
