"""A video that is not a file of its own on this machine."""

from abc import ABC, abstractmethod
from typing import BinaryIO


class Stored(ABC):
    """Stands wherever a video's path does. It is small, can be pickled, and prints with no credentials."""

    __slots__ = ()

    @property
    @abstractmethod
    def name(self) -> str:
        """A file name whose ending hints at the format."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """Return its bytes as a seekable file, for the caller to close."""

    @abstractmethod
    def size(self) -> int:
        """Return its length in bytes. That may take a request, so only workers ask."""

    @abstractmethod
    def stamp(self) -> int:
        """Return at once a number, below 10**18, that tells it from other videos of the same name."""
