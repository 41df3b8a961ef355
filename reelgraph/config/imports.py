"""Imports the user's modules that a config names, so that their parts register."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

from reelgraph.runtime.errors import UsageError


def locate_module(name: str, folder: Path) -> str:
    """Return the absolute path of a module that lies in `folder`, or else the name as it is."""
    file = folder / Path(name if name.endswith(".py") else f"{name}.py").expanduser()
    return str(file.resolve()) if name.endswith(".py") or file.is_file() else name


def import_modules(names: Iterable[str]) -> None:
    """Import each dotted module name or `.py` file, once."""
    for name in names:
        if name.endswith(".py"):
            _import_file(Path(name))
            continue
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise UsageError(f"there is no module {name!r}, installed or beside the config") from None


def _import_file(file: Path) -> None:
    if not file.is_file():
        raise UsageError(f"there is no file {file}")
    # An ordinary import by name lets the module import its neighbours, and lets pickle find its classes.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    importlib.invalidate_caches()
    found = getattr(importlib.import_module(file.stem), "__file__", None)
    if not found or not file.samefile(found):
        raise UsageError(f"the module name {file.stem!r} is taken by {found or 'Python'}; rename {file}")
