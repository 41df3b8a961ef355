"""Loads a model's worth of frames: one clip for a whole video, or one for each window of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reelgraph.mappers.container import VideoInput
from reelgraph.mappers.decoder import Decoder
from reelgraph.mappers.errors import VideoError
from reelgraph.mappers.geometry import Resize
from reelgraph.mappers.planar_clip import PlanarClip, planes_of, read_planes
from reelgraph.mappers.samplers import (
    MAX_FRAMES,
    frames_between,
    random_in_segments,
    segment_centres,
    segments,
    window_spans,
)
from reelgraph.mappers.scaler import Scaler
from reelgraph.mappers.video import Clip, Video


@dataclass(frozen=True)
class Window:
    """A stretch of a video, in seconds, and the frames sampled from it."""

    start: float
    end: float
    clip: Clip


def load_clip(
    source: VideoInput,
    num_frames: int = 8,
    *,
    short_side: int | None = None,
    crop_size: int | None = None,
    snap: bool = False,
    start: float | None = None,
    end: float | None = None,
    seed: int | Sequence[int] | None = None,
    stream: int | None = None,
    square_pixels: bool = False,
    planes: bool = False,
) -> Clip:
    """Return one frame from each of `num_frames` equal segments of the video, or of `start` to `end` seconds.

    The frame is the segment's middle one; with `snap`, its quickest to decode; with a `seed`, a random one.
    A video with too few frames repeats some. The other options are those of `Video` and `Video.frames_at`.
    With `planes`, it is a `PlanarClip`, whose scaling is left to a shader.
    """
    _check(num_frames, start, end)
    resize = Resize(short_side, crop_size, square_pixels)
    sample = partial(segment_centres, num_frames=num_frames)
    if seed is not None:
        sample = partial(random_in_segments, draws=np.random.default_rng(seed).random(num_frames))

    def choose(decoder: Decoder) -> list[int]:
        if start is None and end is None:
            return _pick(decoder, range(decoder.count(sample)), sample, snap)
        times = decoder.times()
        return _pick(decoder, frames_between(times, *_span(times[-1], start, end)), sample, snap)

    with Video(source, stream=stream) as video:
        if planes:
            return video.attempt(lambda decoder: read_planes(decoder, video.scaler(resize), choose(decoder)))
        return video.read(choose, resize)


def load_windows(
    source: VideoInput,
    num_frames: int = 8,
    *,
    window: float,
    stride: float | None = None,
    short_side: int | None = None,
    crop_size: int | None = None,
    snap: bool = False,
    start: float | None = None,
    end: float | None = None,
    stream: int | None = None,
    square_pixels: bool = False,
    planes: bool = False,
) -> Iterator[Window]:
    """Yield a clip for each `window` seconds, starting every `stride` seconds, as `load_clip` samples it.

    The video is decoded forwards, and only the frames of unfinished windows are held.
    """
    _check(num_frames, start, end)
    stride = window if stride is None else stride
    if not (0 < window < math.inf and 0 < stride < math.inf):
        raise ValueError(f"window and stride are {window} and {stride}, but must be above 0 seconds")
    resize = Resize(short_side, crop_size, square_pixels)
    sample = partial(segment_centres, num_frames=num_frames)
    passes: dict[Decoder, Iterator[Window]] = {}
    done = 0

    def next_window(decoder: Decoder) -> Window | None:
        if decoder not in passes:
            times = decoder.times()
            remaining = islice(window_spans(*_span(times[-1], start, end), window, stride), done, None)
            spans = np.fromiter(remaining, (np.float64, 2))
            picks = (_pick(decoder, frames_between(times, *span.tolist()), sample, snap) for span in spans)
            chosen = np.fromiter(picks, (np.int64, (num_frames,)))
            passes[decoder] = _decode_windows(decoder, video.scaler(resize), spans, chosen, planes)
        return next(passes[decoder], None)

    with Video(source, stream=stream) as video:
        while found := video.attempt(next_window):
            done += 1
            yield found


def _pick(decoder: Decoder, frames: range, sample: Callable[[int], list[int]], snap: bool) -> list[int]:
    chosen = [frames[i] for i in sample(len(frames))]
    if not snap:
        return chosen
    return decoder.cheapest([frames[s.start : s.stop] for s in segments(len(frames), len(chosen))], chosen)


def _decode_windows(
    decoder: Decoder, scaler: Scaler, spans: NDArray[np.float64], chosen: NDArray[np.int64], planes: bool
) -> Iterator[Window]:
    frames = decoder.frames(np.unique(chosen).data)
    first_needed = np.minimum.accumulate(chosen.min(axis=1)[::-1])[::-1]
    held: dict[int, tuple[float, Any]] = {}
    convert = partial(planes_of, scaler) if planes else scaler
    for span, row, first in zip(spans, chosen, first_needed, strict=True):
        held = {index: frame for index, frame in held.items() if index >= first}
        (start, end), indices = span.tolist(), row.tolist()
        while max(indices) not in held:
            decoded = next(frames)
            held[decoded.number] = decoded.seconds, convert(decoded.frame, decoder.size)
        seconds, images = zip(*(held[index] for index in indices), strict=True)
        about = indices, list(seconds), tuple(decoder.warnings)
        yield Window(start, end, PlanarClip(images, *about) if planes else Clip(np.stack(images), *about))


def _span(length: float, start: float | None, end: float | None) -> tuple[float, float]:
    if start and start >= length:
        raise VideoError(f"the range starts at {start:g} s, but the video ends at {length:g} s")
    return start or 0.0, float(length if end is None else min(end, length))


def _check(num_frames: int, start: float | None, end: float | None) -> None:
    if not (hasattr(num_frames, "__index__") and 1 <= num_frames <= MAX_FRAMES):
        raise ValueError(f"num_frames is {num_frames!r}, but must be a whole number from 1 to {MAX_FRAMES}")
    if not 0 <= (start or 0) < (math.inf if end is None else end):
        raise ValueError(f"the range from {start} to {end} s must start at 0 or later, and before it ends")
