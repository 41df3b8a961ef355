"""The node library: flow control, image, inference and tags. Importing it registers every calculator."""

from reelgraph.calculators import flow_limiter, loops, rates, reader_source, routing, tagging, video_io  # noqa: F401
from reelgraph.graph import CalculatorGraph, draw

__all__ = ["CalculatorGraph", "draw"]
