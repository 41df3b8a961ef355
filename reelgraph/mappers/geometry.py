"""Where each output pixel comes from. Every scaler, on any device, takes its sizes from here."""

from dataclasses import dataclass
from fractions import Fraction

MAX_SIDE = 16384


@dataclass(frozen=True)
class Resize:
    """What the user asks for. With no sizes, frames keep theirs."""

    short_side: int | None = None
    crop_size: int | None = None
    square_pixels: bool = False

    def __post_init__(self) -> None:
        for name, size in (("short_side", self.short_side), ("crop_size", self.crop_size)):
            if size is not None and not (hasattr(size, "__index__") and 1 <= size <= MAX_SIDE):
                raise ValueError(f"{name} is {size!r}, but must be a whole number from 1 to {MAX_SIDE}")
        if self.short_side and self.crop_size and self.crop_size > self.short_side:
            raise ValueError(f"crop_size {self.crop_size} is larger than short_side {self.short_side}")


@dataclass(frozen=True)
class Orientation:
    """How to stand a stored frame upright: swap its axes if `transpose`, then mirror it."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_matrix(cls, a: int, b: int, c: int, d: int) -> "Orientation":
        """From a display matrix, which shows the stored (x, y) at (ax + cy, bx + dy), to a quarter turn."""
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)


@dataclass(frozen=True)
class Geometry:
    """Scale the stored frame to `scaled`, apply `orientation`, then keep `crop`."""

    scaled: tuple[int, int]
    """Width and height, as stored."""
    orientation: Orientation
    crop: tuple[int, int, int, int]
    """Left, top, width and height, upright."""


def plan_geometry(
    size: tuple[int, int], orientation: Orientation, resize: Resize, pixel_aspect: Fraction = Fraction(1)
) -> Geometry:
    """Return the geometry for stored frames of this width and height."""
    width, height = size
    if resize.square_pixels:
        width = max(1, round(width * pixel_aspect))
    if resize.short_side:
        short = min(width, height)
        width, height = resize.short_side * width // short, resize.short_side * height // short
    if max(width, height) > MAX_SIDE:
        raise ValueError(f"scaled frames of {width}x{height} are past the limit of {MAX_SIDE} pixels a side")
    across, down = (height, width) if orientation.transpose else (width, height)
    crop = resize.crop_size
    if crop and crop > min(across, down):
        raise ValueError(f"crop_size {crop} does not fit in frames of {across}x{down}; give a short_side")
    box = ((across - crop) // 2, (down - crop) // 2, crop, crop) if crop else (0, 0, across, down)
    return Geometry((width, height), orientation, box)
