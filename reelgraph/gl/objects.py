"""Keeps track of a share group's GL objects, which any thread may let go but only a GL thread can delete."""

import threading
from collections import Counter, deque
from typing import Any, Literal

from reelgraph.gl.driver import GL

Kind = Literal["buffer", "texture", "fence", "program"]
_live: dict[object, tuple["Objects", Kind, Any]] = {}


def live_objects() -> Counter[str]:
    """Count the process's GL objects by kind, the idle ones in pools included."""
    return Counter(kind for _, kind, _ in _live.copy().values())


class Objects:
    """The objects of one share group."""

    def __init__(self) -> None:
        # Finalizers add to this, at any point of any thread, so it must need no lock.
        self.unwanted: deque[object] = deque()
        self._lock = threading.Lock()

    def collect(self) -> None:
        """Delete what has been let go. Needs a context of the group."""
        with self._lock:
            while self.unwanted:
                if entry := _live.pop(self.unwanted.popleft(), None):
                    _delete(*entry[1:])

    def delete_all(self) -> None:
        self.unwanted.extend(key for key, (owner, _, _) in _live.copy().items() if owner is self)
        self.collect()


class Object:
    """A GL name, which is deleted soon after the last reference to this goes, or else with its group."""

    def __init__(self, objects: Objects, kind: Kind, name: Any) -> None:
        self.objects = objects
        self.name = name
        self._key = object()
        _live[self._key] = objects, kind, name

    def __del__(self) -> None:
        self.objects.unwanted.append(self._key)


def _delete(kind: Kind, name: Any) -> None:
    if kind == "buffer":
        GL.glDeleteBuffers(1, [name])
    elif kind == "texture":
        GL.glDeleteTextures([name])
    elif kind == "fence":
        GL.glDeleteSync(name)
    else:
        GL.glDeleteProgram(name)
