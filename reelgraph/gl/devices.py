"""Finds the GPUs, and what each can do, by EGL's device enumeration."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

from reelgraph.gl import egl
from reelgraph.gl.driver import ERRORS, GL, GlError, describe_error
from reelgraph.gl.egl import Api as Api
from reelgraph.runtime.errors import UsageError

INSTALL_ADVICE = (
    "install your GPU's EGL driver: on Debian or Ubuntu `apt install libegl1 libopengl0`, with "
    "`libegl-mesa0 libgl1-mesa-dri` for AMD, Intel or software rendering, or NVIDIA's GL libraries "
    "(in a container, set NVIDIA_DRIVER_CAPABILITIES=graphics,utility)"
)
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software rasterizer", "basic render")


@dataclass(frozen=True)
class Limits:
    """What the driver states. The defaults are the least that OpenGL ES 3.1 allows."""

    buffer_bytes: int = 2**27
    buffers_per_shader: int = 4
    offset_alignment: int = 256
    shared_bytes: int = 16384
    group_invocations: int = 128
    group_count: tuple[int, ...] = (65535, 65535, 65535)
    texture_side: int = 2048


@dataclass(frozen=True)
class Device:
    """One EGL device. It is usable if `limits` has an API; otherwise `problem` says why not."""

    index: int
    name: str
    version: str = ""
    limits: Mapping[Api, Limits] = field(default_factory=dict, compare=False)
    problem: str = ""
    display: Any = field(default=None, compare=False, repr=False)

    @property
    def is_software(self) -> bool:
        return any(renderer in self.name.lower() for renderer in _SOFTWARE_RENDERERS)

    @property
    def is_usable_gpu(self) -> bool:
        return bool(self.limits) and not self.is_software

    def __str__(self) -> str:
        kind = "software" if self.is_software else "hardware"
        return f"{self.index}: {self.name} ({self.problem or f'{kind}, {self.version}'})"


@cache
def find_devices() -> tuple[Device, ...]:
    """Return every device in EGL's order, or none where there is no driver."""
    try:
        handles = egl.list_devices()
    except (ImportError, ERRORS.Error):
        return ()
    # Probing makes a context current, and the caller's thread may have one already.
    with ThreadPoolExecutor(1) as thread:
        return tuple(thread.map(_probe, range(len(handles)), handles))


def choose_device(wanted: Device | int | str | None = None) -> Device:
    """Return the usable device of that index or part of a name; by default the first, hardware first."""
    if isinstance(wanted, Device):
        wanted = wanted.index
    devices = find_devices()
    usable = sorted((device for device in devices if device.limits), key=lambda device: device.is_software)
    found = "; ".join(map(str, devices))
    if not usable:
        seen = f" (found {found})" if devices else ""
        raise UsageError(f"no GPU driver offers OpenGL 4.3 or OpenGL ES 3.1 over EGL{seen}; {INSTALL_ADVICE}")
    for device in usable:
        if wanted is None or str(wanted) == str(device.index):
            return device
    # A small number is an index, and must not match the digits in a name.
    if isinstance(wanted, str) and not (wanted.isdigit() and len(wanted) < 3):
        for device in usable:
            if wanted.casefold() in device.name.casefold():
                return device
    raise UsageError(f"there is no usable GL device {wanted!r}; give a number or a name from {found}")


def _probe(index: int, handle: Any) -> Device:
    name, versions, limits, problem, display = "unknown device", [], {}, "", None
    for api in get_args(Api):
        try:
            display = egl.open_display(handle)
            with egl.new_current_context(display, api):
                name = GL.glGetString(GL.GL_RENDERER).decode()
                versions.append(GL.glGetString(GL.GL_VERSION).decode())
                limits[api] = _read_limits()
        except (GlError, ERRORS.Error) as error:
            problem = f"unusable: {describe_error(error)}"
    return Device(index, name, versions[0] if limits else "", limits, "" if limits else problem, display)


def _read_limits() -> Limits:
    def number(key: int) -> int:
        value = GL.GLint64()
        GL.glGetInteger64v(key, value)
        return int(value.value)

    def group_count(axis: int) -> int:
        value = GL.GLint()
        GL.glGetIntegeri_v(GL.GL_MAX_COMPUTE_WORK_GROUP_COUNT, axis, value)
        return int(value.value) if value.value > 0 else 2**31 - 1  # Some drivers' 2**32 - 1 wraps.

    return Limits(
        buffer_bytes=number(GL.GL_MAX_SHADER_STORAGE_BLOCK_SIZE) % 2**32 or 2**32,
        buffers_per_shader=number(GL.GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
        offset_alignment=number(GL.GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT),
        shared_bytes=number(GL.GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
        group_invocations=number(GL.GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
        group_count=tuple(map(group_count, range(3))),
        texture_side=number(GL.GL_MAX_TEXTURE_SIZE),
    )
