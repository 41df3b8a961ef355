"""Puts together a shader's text, from a .glsl file that serves both OpenGL and OpenGL ES."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from reelgraph.gl.egl import Api

Define = bool | int | float | str
_VERSIONS = {"gl": "#version 430 core", "gles": "#version 310 es"}
_INCLUDE = re.compile(r'^[ \t]*#include "(.+)"[ \t]*$', re.MULTILINE)


def shader_source(path: Path, defines: Mapping[str, Define], api: Api) -> str:
    lines = [f"#define {name} {glsl_literal(value)}" for name, value in defines.items()]
    prelude = _read(Path(__file__).with_name("prelude.glsl"))
    return "\n".join([_VERSIONS[api], *lines, prelude, "#line 1", _read(path)])


def glsl_literal(value: Define) -> str:
    """Text is kept, on one line. A bool becomes 0 or 1, for `#if`."""
    if isinstance(value, str):
        return value.replace("\n", " ")
    if isinstance(value, float):
        if not abs(value) <= 3.4028235e38:
            bits = 0x7FC00000 if value != value else 0x7F800000 if value > 0 else 0xFF800000
            return f"uintBitsToFloat({bits:#x}u)"
        return f"({value:.9e})" if value < 0 else f"{value:.9e}"
    return f"({int(value)})" if value < 0 else str(int(value))


@cache
def _read(path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig")

    def included(match: re.Match[str]) -> str:
        next_line = text.count("\n", 0, match.start()) + 2
        return f"#line 1\n{_read(path.parent / match[1])}\n#line {next_line}"

    return _INCLUDE.sub(included, text)
