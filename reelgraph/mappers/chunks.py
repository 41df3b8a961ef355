"""Reads a clip of many frames a few at a time, so that it is never whole in memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from reelgraph.mappers.clips import choose_views
from reelgraph.mappers.decoder import Decoder
from reelgraph.mappers.geometry import Resize
from reelgraph.mappers.pipeline import Pipeline
from reelgraph.mappers.scaler import Pixels, Scaler
from reelgraph.mappers.source import VideoInput
from reelgraph.mappers.video import Clip, Video


@dataclass(frozen=True, eq=False)
class Chunk(Clip):
    first: int = 0
    """Its place in the whole clip. If a file's index proves wrong, the chunks start again from 0."""


def read_chunks(
    source: VideoInput,
    pipeline: Pipeline,
    *,
    size: int,
    stream: int | None = None,
    square_pixels: bool = False,
    opener: Callable[..., Video] = Video,
    **choosing: Any,
) -> Iterator[Chunk]:
    """Yield the frames of `read_clip`, `size` at a time. The pipeline must fold whole."""
    passes: dict[Decoder, Iterator[Chunk]] = {}

    def next_chunk(decoder: Decoder) -> Chunk | None:
        if decoder not in passes:
            indices = [index for view in choose_views(decoder, pipeline, **choosing) for index in view]
            scaler = video.scaler(Resize(square_pixels=square_pixels, then=pipeline.fold))
            passes[decoder] = _decode(decoder, scaler, indices, size)
        return next(passes[decoder], None)

    with opener(source, stream=stream) as video:
        while chunk := video.attempt(next_chunk):
            yield chunk


def _decode(decoder: Decoder, scaler: Scaler, indices: list[int], size: int) -> Iterator[Chunk]:
    """A frame is held until its last use, which is late only if a short video is gone through again."""
    uses = Counter(indices)
    frames = decoder.frames(sorted(uses))
    held: dict[int, tuple[float, Pixels]] = {}
    for first in range(0, len(indices), size):
        some = indices[first : first + size]
        while max(some) not in held:
            decoded = next(frames)
            held[decoded.number] = decoded.seconds, scaler(decoded.frame, decoder.size)
        seconds, images = zip(*(held[index] for index in some), strict=True)
        uses.subtract(some)
        held = {index: frame for index, frame in held.items() if uses[index]}
        yield Chunk(np.stack(images), some, list(seconds), tuple(decoder.warnings), first=first)
