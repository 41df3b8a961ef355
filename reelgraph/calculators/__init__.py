"""The node library: flow control, image, inference and tags. Importing it registers every calculator."""

from reelgraph.calculators import routing

__all__ = ["routing"]
