"""Reads from a packet's first bytes what kind of picture it holds, without decoding it.

Containers' keyframe flags are not to be trusted, and they do not say which pictures others refer to.
The syntax is that of H.264 7.3, H.265 7.3, H.262 6.2.3, MPEG-4 Visual 6.2.5 and RFC 6386 9.1.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from reelgraph.mappers.errors import Doubt


class Picture(NamedTuple):
    """What one packet holds, which is exactly one picture."""

    intra: bool = True
    """It may be coded without other pictures; False only where it is known not to be."""
    entry: bool = True
    """If it is a keyframe, all that is shown from it onward decodes exactly with nothing before it."""
    disposable: bool = False
    """No picture of its own or a lower `layer` refers to it."""
    layer: int = 0
    reordered: bool = False
    """It is of a kind that is usually shown before a picture that was decoded earlier."""


Describe = Callable[[memoryview], Picture]

_PLAIN = Picture()
_PREDICTED = Picture(intra=False, entry=False)
_BIDIRECTIONAL = Picture(intra=False, entry=False, disposable=True, reordered=True)
_START_CODE = re.compile(b"\0\0\1")
_MPEG2_PICTURE = re.compile(b"\0\0\1\0")
_MPEG4_PICTURE = re.compile(b"\0\0\1\xb6")
# FFmpeg's own bound for the stand-ins that encoders write for dropped frames and packed B-frames.
_MPEG4_STAND_IN_BYTES = 19


def describer(codec: str, extradata: bytes | None, intra_only: bool) -> Describe:
    """Return the function that describes this stream's packets. Both raise `Doubt` for what they cannot."""
    if codec in ("h264", "hevc"):
        units: Callable[[memoryview], Iterator[int]] = _units_by_start_code
        length_at = 4 if codec == "h264" else 21
        if extradata and len(extradata) > length_at and not extradata.startswith((b"\0\0\1", b"\0\0\0\1")):
            units = partial(_units_by_length, (extradata[length_at] & 3) + 1)
        return partial(_h264 if codec == "h264" else _hevc, units)
    if codec in _OTHERS:
        return _OTHERS[codec]
    if intra_only:
        return lambda data: _PLAIN
    raise Doubt(f"a packet of {codec} may not be one frame")


def _units_by_length(width: int, data: memoryview) -> Iterator[int]:
    """Return where each NAL unit starts, having checked that their lengths add up to the packet."""
    starts, position, size = [], 0, len(data)
    while position < size:
        length = int.from_bytes(data[position : position + width])
        starts.append(position + width)
        position += width + length
        if not length or position > size:
            raise Doubt("a packet is damaged")
    return iter(starts)


def _units_by_start_code(data: memoryview) -> Iterator[int]:
    return (match.end() for match in _START_CODE.finditer(data) if match.end() < len(data))


def _h264(units: Callable[[memoryview], Iterator[int]], data: memoryview) -> Picture:
    recovers = False
    for start in units(data):
        kind = data[start] & 31
        if kind == 6:
            recovers = recovers or _recovers_at_once(data, start + 1)
        elif kind in (1, 5) and start + 1 < len(data):
            # A picture's first slice starts with a set bit (macroblock 0), then its type in Exp-Golomb code.
            first = data[start + 1]
            if first < 0x88:
                break
            zeros = 7 - (first & 0x7F).bit_length()
            slice_type = (((first & 0x7F) >> (6 - 2 * zeros)) - 1) % 5
            intra = slice_type == 2
            entry = kind == 5 or (intra and recovers)
            return Picture(intra, entry, not data[start] & 0x60, 0, slice_type == 1)
    raise Doubt("a packet does not start a picture")


def _recovers_at_once(data: memoryview, position: int) -> bool:
    """Tell whether this SEI unit has a recovery point with no frames to wait for and an exact match."""
    head = bytes(data[position : position + 256]).replace(b"\0\0\3", b"\0\0")
    while len(head) > 2 and head[0] != 0x80 and 255 not in head[:2]:
        if head[0] == 6:
            return head[2] >= 0xC0
        head = head[2 + head[1] :]
    return False


def _hevc(units: Callable[[memoryview], Iterator[int]], data: memoryview) -> Picture:
    for start in units(data):
        kind = data[start] >> 1 & 63
        if kind < 32 and start + 2 < len(data):
            # After a splice (BLA) the decoder drops pictures that the index still counts.
            if not data[start + 2] & 0x80 or 16 <= kind <= 18:
                break
            entry = 19 <= kind <= 21
            return Picture(entry, entry, kind < 10 and kind % 2 == 0, (data[start + 1] & 7) - 1)
    raise Doubt("a packet does not start an ordinary picture")


def _mpeg2(data: memoryview) -> Picture:
    match = _MPEG2_PICTURE.search(data)
    kind = data[match.end() + 1] >> 3 & 7 if match and match.end() + 1 < len(data) else 0
    if not 1 <= kind <= 3:
        raise Doubt("a packet holds no picture")
    return (_PLAIN, _PREDICTED, _BIDIRECTIONAL)[kind - 1]


def _mpeg4(data: memoryview) -> Picture:
    match = _MPEG4_PICTURE.search(data)
    if not match or len(data) - match.start() <= _MPEG4_STAND_IN_BYTES:
        raise Doubt("a packet may show no frame")
    return (_PLAIN, _PREDICTED, _BIDIRECTIONAL, _PREDICTED)[data[match.end()] >> 6]


def _vp8(data: memoryview) -> Picture:
    if not data[0] & 0x10:
        raise Doubt("a packet holds a hidden frame")
    return _PREDICTED if data[0] & 1 else _PLAIN


def _vp9(data: memoryview) -> Picture:
    if data[0] >> 6 != 2:
        raise Doubt("a packet is damaged")
    # Profile 3 has one more bit before show_existing_frame, frame_type and show_frame.
    flags = data[0] << 1 if data[0] & 0x30 == 0x30 else data[0]
    is_superframe = data[-1] >> 5 == 6
    if not flags & 0x0A and not is_superframe:
        raise Doubt("a packet holds a hidden frame")
    return _PREDICTED if flags & 0x0C else _PLAIN


def _av1(data: memoryview) -> Picture:
    if data[0] & 0x81 or not data[0] & 0x78:
        raise Doubt("a packet is damaged")
    return _PLAIN


_OTHERS: dict[str, Describe] = {
    "mpeg1video": _mpeg2,
    "mpeg2video": _mpeg2,
    "mpeg4": _mpeg4,
    "vp8": _vp8,
    "vp9": _vp9,
    "av1": _av1,
}
