"""What the video reader's workers run. It imports no config or graph code, so that they start quickly."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reelgraph.mappers.clips import load_clip, load_windows
from reelgraph.mappers.scaler import Pixels
from reelgraph.mappers.video import Clip
from reelgraph.readers.entry import Entry

Mappers = Sequence[Callable[[Pixels], Pixels]]


@dataclass(frozen=True)
class Task:
    entry: Entry
    label: Any
    seed: tuple[int, int, int] | None = None


def decode_clip(task: Task, mappers: Mappers, **loading: Any) -> tuple[Clip, None]:
    entry = task.entry
    clip = load_clip(entry.file, start=entry.start, end=entry.end, seed=task.seed, **loading)
    return _mapped(clip, mappers), None


def decode_windows(
    task: Task, mappers: Mappers, **loading: Any
) -> Iterator[tuple[Clip, tuple[float, float]]]:
    entry = task.entry
    for window in load_windows(entry.file, start=entry.start, end=entry.end, **loading):
        yield _mapped(window.clip, mappers), (window.start, window.end)


def _mapped(clip: Clip, mappers: Mappers) -> Clip:
    for mapper in mappers:
        clip = replace(clip, pixels=mapper(clip.pixels))
    return clip
