"""Tells whether a file has less than its header promises, which no decoder notices.

Sizes in bytes are the surest sign. Most headers' durations also count sound, or a last frame that is held.
"""

import re

from reelgraph.mappers.container import Container

_HEAD_BYTES = 4096
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
# The sizes of a transport stream's packets, and how far each has its sync byte from its end.
_TS_PACKETS = {188: 188, 192: 188, 204: 204}


def shortfall(container: Container, seconds: float) -> list[str]:
    """Return a warning if the file, whose frames last `seconds`, has lost its end."""
    size, promised = container.source.size, _promised_bytes(container)
    if promised > size:
        return [f"the file is cut short: it has {size} of the {promised} bytes that its header promises"]
    if _ends_within_packet(container):
        return ["the file is cut short: it ends within a packet"]
    length = _promised_seconds(container)
    if length - seconds > max(0.5, 5 * container.frame_seconds):
        return [f"the video ends at {seconds:.1f} s, but its header promises {length:.1f} s"]
    return []


def _ends_within_packet(container: Container) -> bool:
    """Tell whether a transport stream's last packet lacks its end, by where the sync bytes are."""
    if container.format != "mpegts":
        return False
    tail = container.source.read_at(max(0, container.source.size - _HEAD_BYTES), _HEAD_BYTES)
    return not any(set(tail[-sync::-size]) == {0x47} for size, sync in _TS_PACKETS.items())


def _promised_bytes(container: Container) -> int:
    """Return the least size that the header allows, or 0 if it was written before that was known."""
    if container.format == "mov":
        entries = container.stream.index_entries
        return entries[-1].pos + entries[-1].size if len(entries) else 0
    head = container.source.read_at(0, _HEAD_BYTES)
    if container.format == "avi":
        size = int.from_bytes(head[4:8], "little")
        return size if size < 0x7FFFFFF0 else 0
    if container.format == "asf" and (found := head.find(_ASF_FILE_PROPERTIES)) >= 0:
        is_broadcast = int.from_bytes(head[found + 88 : found + 89]) & 1
        return 0 if is_broadcast else int.from_bytes(head[found + 40 : found + 48], "little")
    if container.format == "matroska" and 0 <= (found := head.find(_MATROSKA_SEGMENT)) < len(head) - 12:
        width = 9 - head[found + 4].bit_length()
        end, unknown = found + 4 + width, (1 << 7 * width) - 1
        size = int.from_bytes(head[found + 4 : end]) & unknown
        return 0 if size == unknown else end + size
    return 0


def _promised_seconds(container: Container) -> float:
    # A download that was given its full size at the start has zeros where its end should be.
    stream, source = container.stream, container.source
    if container.format == "avi" and not any(source.read_at(max(0, source.size - 16), 16)):
        return stream.frames * container.tick
    clock = re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d(\.\d+)?)", stream.metadata.get("DURATION", ""))
    if container.format == "matroska" and clock:
        end = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
        return end - (stream.start_time or 0) * container.tick
    return 0
