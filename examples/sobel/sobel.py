"""A GL calculator: Sobel edge detection, from one texture to another."""

from pathlib import Path

import reelgraph as rg
from reelgraph import gl

SHADER = Path(__file__).with_name("sobel.glsl")


@rg.register_calculator
def SobelCalculator(image: gl.Texture, *, gain: float = 1.0) -> gl.Texture:
    context = gl.current_context()  # That of the node's executor.
    edges = context.texture(image.width, image.height)
    program = context.program(SHADER)  # Compiled at the first call.
    program.dispatch(image.width, image.height, reads={0: image}, writes={1: edges}, gain=gain)
    return edges
