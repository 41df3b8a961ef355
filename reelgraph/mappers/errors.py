"""How reading a video fails."""


class VideoError(Exception):
    """A video cannot be read. The message names the cause."""


class VideoAccessError(VideoError, OSError):
    """The file could not be reached, so another try may succeed."""


class Doubt(Exception):
    """The file is not as the fast path assumes, so only a sequential decode can tell its frames."""
