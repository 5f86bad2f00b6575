"""Remembering which objects some collections and variables hold, to compare them again quickly."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable
from itertools import chain, zip_longest
from typing import Any

import numpy as np


class Snapshot:
    """The comparison runs before every step, so C does the looping: over the objects' addresses."""

    def __init__(self, is_as_good: Callable[[Any, Any], bool]) -> None:
        """`is_as_good(now, then)` may accept another object in the place of the remembered one."""
        self._is_as_good = is_as_good
        self._collections: list[Collection] = []
        self._sizes: list[int] = []
        self._collection_names: list[str] = []
        self._filled: list[Collection] = []
        self._getters: list[Callable[[], Any]] = []
        self._objects: list[Any] = []  # the collections' items, and then the variables' values
        self._names: list[str] = []
        self._addresses = b""

    def add_collection(self, live: Collection, name: str, names: Iterable[str] = ()) -> None:
        """`live` is a list, a view of a dict or the like. Its items may have `names`."""
        self._collections.append(live)
        self._sizes.append(len(live))
        self._collection_names.append(name)
        if live:
            self._filled.append(live)
            end = len(self._objects) - len(self._getters)
            self._objects[end:end] = live
            self._names[end:end] = [each or name for _, each in zip_longest(live, names)]

    def add_variable(self, get: Callable[[], Any], name: str) -> None:
        self._getters.append(get)
        self._objects.append(get())
        self._names.append(name)

    def changed(self) -> str | None:
        """The name of something that has changed."""
        if list(map(len, self._collections)) != self._sizes:
            return self._resized()
        objects = chain(*self._filled, map(operator.call, self._getters))
        now = np.fromiter(objects, object, len(self._objects))
        if now.tobytes() == self._addresses:
            return None
        for index in np.flatnonzero(list(map(operator.is_not, now, self._objects))):
            self._addresses = b""
            if not self._is_as_good(now[index], self._objects[index]):
                return self._names[index]
            self._objects[index] = now[index]
        self._addresses = now.tobytes()
        return None

    def _resized(self) -> str:
        rows = zip(self._collections, self._sizes, self._collection_names, strict=True)
        live, size, name = next(row for row in rows if len(row[0]) != row[1])
        new = [*getattr(live, "mapping", ())][size:]
        return new[0] if new and isinstance(new[0], str) and not name else name or "an attribute"
