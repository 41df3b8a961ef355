"""Opens a path, bytes or a file object with FFmpeg, and picks its video stream."""

import io
import os
import stat
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from reelgraph.mappers.errors import VideoAccessError, VideoError
from reelgraph.mappers.stored import Stored

VideoInput = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | Stored
Packet = av.Packet

MAX_PIXELS = 8192 * 8192
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
# With no protocol allowed, a playlist that poses as a video cannot make FFmpeg open anything else.
_OPTIONS = {"protocol_whitelist": "none"}
# To learn about a stream, FFmpeg decodes its first frames, and throws them away. Allowing it no decoder
# saves that where the header says enough.
_HEADER_ONLY = _OPTIONS | {"codec_whitelist": "none", "probesize": "32", "analyzeduration": "1"}
_FULL_HEADERS = {"mov", "matroska"}, {"h264", "hevc", "vp8", "vp9", "av1"}
# FFmpeg renders any text file as a terminal session.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}


class Source:
    """The bytes of one video, which several `Container`s can read at once."""

    def __init__(self, source: VideoInput) -> None:
        self.name = ""
        self._owned = True
        if isinstance(source, str | os.PathLike):
            self.name, self.file = Path(source).name, _open_file(Path(source))
        elif isinstance(source, Stored):
            self.name, self.file = source.name, source.open()
        elif isinstance(source, bytes | bytearray | memoryview):
            self.file = io.BytesIO(source)
        elif not hasattr(source, "read") or isinstance(source, io.TextIOBase):
            raise TypeError(f"a video is a path, bytes or a binary file object, not {type(source).__name__}")
        elif hasattr(source, "seekable") and source.seekable():
            self.file, self._owned = source, False
        else:
            self.file = io.BytesIO(source.read())
        self.file.seek(0, io.SEEK_END)
        self.size = self.file.tell()

    def close(self) -> None:
        if self._owned:
            self.file.close()


class Container:
    """One open demuxer and single-threaded decoder for the chosen stream, placed at its start."""

    def __init__(self, source: Source, stream: int | None, *, quick: bool = False) -> None:
        if not source.size:
            raise VideoError("the file is empty")
        self.source, self._number = source, stream
        self._av = (quick and _open_by_header(source)) or _open(source, _OPTIONS)
        try:
            self.format = self._av.format.name.split(",")[0]
            self.stream = _choose_stream(self._av, stream)
        except BaseException:
            self._av.close()
            raise
        for other in self._av.streams:
            if other is not self.stream:
                other.discard = Discard.all
        self.decoder = self.stream.codec_context
        self.decoder.thread_count = 1
        self.decoder.options = {"max_pixels": str(MAX_PIXELS)}
        self.codec = self.decoder.codec.canonical_name
        self.header_size = (self.decoder.width, self.decoder.height)
        self.tick = float(self.stream.time_base or 0)
        self.frame_seconds = float(1 / (self.stream.guessed_rate or self.stream.average_rate or Fraction(25)))

    def reopen(self) -> "Container":
        """Return another container for the same stream, at its start and with an unused decoder."""
        return Container(self.source, self._number)

    def packets(self) -> Iterator[Packet]:
        """Yield the stream's packets from the current position."""
        # An empty packet tells a decoder that the stream has ended, but Theora writes one for a repeat.
        return (packet for packet in self._av.demux(self.stream) if packet.size)

    def seek(self, timestamp: int) -> None:
        """Move to about the keyframe at or before `timestamp`, and reset the decoder."""
        self._av.seek(timestamp, stream=self.stream)

    def promised_seconds(self) -> float | None:
        """Return the video's length as the header gives it, where it gives one for this stream alone."""
        if clock := self.stream.metadata.get("DURATION"):
            try:
                hours, minutes, seconds = map(float, clock.split(":"))
            except ValueError:
                return None
            return hours * 3600 + minutes * 60 + seconds - (self.stream.start_time or 0) * self.tick
        if self.format == "avi":
            return self.stream.frames * self.tick
        return self.stream.duration * self.tick if self.format == "mov" and self.stream.duration else None

    def close(self) -> None:
        self._av.close()


class _Cursor:
    """A position of its own in a shared file."""

    def __init__(self, source: Source) -> None:
        self.name = source.name.replace(
            "%", "_"
        )  # FFmpeg takes a hint from the ending, and %d for a pattern.
        self._source = source
        self._position = 0

    def read(self, size: int) -> bytes:
        self._source.file.seek(self._position)
        data = self._source.file.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


def _open_file(path: Path) -> BinaryIO:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise VideoError("a folder or a device, not a video file")
        return path.open("rb", buffering=0)
    except FileNotFoundError:
        raise VideoAccessError("no such file") from None
    except OSError as error:
        raise VideoAccessError(f"cannot open the file: {error.strerror}") from None


def _open(source: Source, options: dict[str, str]) -> InputContainer:
    try:
        return av.open(cast(Any, _Cursor(source)), "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        source.file.seek(0)
        if source.file.read(8)[4:] == b"ftyp":
            raise VideoError("the MP4 has no readable index (moov atom); it was probably cut short") from None
        raise VideoError(f"not a video that FFmpeg can read: {error.strerror}") from None


def _open_by_header(source: Source) -> InputContainer | None:
    try:
        container = _open(source, _HEADER_ONLY)
    except VideoError:
        return None
    formats, codecs = _FULL_HEADERS
    videos = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if container.format.name.split(",")[0] in formats and len(videos) == 1:
        decoder = videos[0].codec_context
        if decoder and decoder.codec.canonical_name in codecs and decoder.width:
            return container
    container.close()
    return None


def _choose_stream(container: InputContainer, number: int | None) -> VideoStream:
    videos = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if not videos or container.format.name in _TEXT_FORMATS:
        raise VideoError("no video stream")
    if number is not None and not 0 <= number < len(videos):
        raise VideoError(f"no video stream {number}; the file has {len(videos)}, counted from 0")
    best = container.streams.best("video")
    stream = videos[number] if number is not None else next((v for v in videos if v is best), videos[0])
    if stream.codec_context is None:
        raise VideoError("FFmpeg has no decoder for the video's codec")
    if stream.width * stream.height > MAX_PIXELS:
        raise VideoError(f"frames of {stream.width}x{stream.height} are past the limit of 8192x8192 pixels")
    return stream
