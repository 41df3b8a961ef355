"""PyOpenGL's modules, loaded on first use, since importing them looks for the driver's libraries."""

from importlib import import_module
from typing import Any


class GlError(RuntimeError):
    """The driver refused something, or a GL object was used where it cannot be."""


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # Otherwise PyOpenGL learns of errors through synchronous debug output, which stalls the driver.
        import_module("OpenGL").ERROR_DEBUG_OUTPUT = False  # type: ignore[attr-defined]
        value = getattr(import_module(f"OpenGL.{self._name}"), name)
        setattr(self, name, value)
        return value


GL: Any = _Module("GL")
EGL: Any = _Module("EGL")
EGL_DEVICES: Any = _Module("EGL.EXT.device_base")
EGL_PLATFORMS: Any = _Module("EGL.EXT.platform_base")
ERRORS: Any = _Module("error")


def describe_error(error: BaseException) -> str:
    """Put PyOpenGL's report, which spans lines and prints every argument, in a few words."""
    if not isinstance(error, ERRORS.GLError):
        return str(error)
    names = {
        0x500: "invalid enum",
        0x501: "invalid value",
        0x502: "invalid operation",
        0x505: "out of memory",
    }
    return f"{error.baseOperation.__name__}: {names.get(error.err, error.err)}"
