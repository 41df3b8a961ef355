"""What one video turns out to hold when it is decoded."""

from typing import Any

from reelgraph.mappers.container import VideoInput
from reelgraph.mappers.geometry import Resize
from reelgraph.mappers.samplers import frames_between, segment_centres
from reelgraph.mappers.video import Video


def survey(
    source: VideoInput,
    start: float | None,
    end: float | None,
    *,
    num_frames: int,
    stream: int | None,
    quick: bool,
) -> dict[str, Any]:
    """Return the fields of a row of `reelgraph check`. The width and height are upright."""
    with Video(source, stream=stream) as video:
        if quick:
            video.read(lambda decoder: segment_centres(decoder.count(), num_frames), Resize(short_side=16))
        else:
            video.verify()
        height, width = video.frames_at([0]).shape[1:3]
        times, damage, codec = video.times(), video.warnings, video.codec
    seconds = float(times[-1])
    found = len(frames_between(times, start or 0, end or seconds)) if (start or 0) < seconds else 0
    shortness = (
        [f"the video is short: {found} of the {num_frames} frames wanted"] if found < num_frames else []
    )
    faults = {"damaged": bool(damage), "short": bool(shortness), "warnings": [*damage, *shortness]}
    row = {"codec": codec, "width": width, "height": height, "num_frames": len(times) - 1}
    return row | {"seconds": round(seconds, 6)} | {name: fault for name, fault in faults.items() if fault}
