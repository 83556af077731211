"""Call back when a module has been imported, without importing it.

wrapt can do this too, but takes longer to import than Python takes to start, and `convlog run`
puts this in every Python process of a pipeline.
"""

import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


def when_imported(name: str, callback: Callback) -> None:
    """Call back now if the module is loaded, and after each later import or reload of it."""
    _finder.callbacks[name] = callback
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if (module := sys.modules.get(name)) is not None:
        callback(module)


def exists(name: str) -> bool:
    """Whether a loaded package has this module. Unlike find_spec, imports no package between."""
    parent, _, child = name.rpartition(".")
    inner = [child]
    while parent not in sys.modules:
        parent, _, child = parent.rpartition(".")
        if not parent:
            return False
        inner.insert(0, child)
    folders = getattr(sys.modules[parent], "__path__", [])
    for child in inner:
        spec = PathFinder.find_spec(child, list(folders))
        if spec is None:
            return False
        folders = spec.submodule_search_locations or []
    return True


class _Finder:
    def __init__(self) -> None:
        self.callbacks: dict[str, Callback] = {}
        self._finding: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another watcher, such as a tracing agent's, may be asking us in the same way.
        search = (get_ident(), name)
        if name not in self.callbacks or search in self._finding:
            return None
        self._finding.add(search)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._finding.remove(search)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self.callbacks[name])  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, loader: Any, callback: Callback) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)


_finder = _Finder()
