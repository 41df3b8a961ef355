"""What the video reader's workers run. It imports no config or graph code, so that they start quickly."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from reelgraph.mappers.chunks import read_chunks
from reelgraph.mappers.clips import read_clip, read_windows
from reelgraph.mappers.pipeline import Pipeline
from reelgraph.mappers.registry import Draw
from reelgraph.mappers.video import Clip
from reelgraph.readers.entry import Entry

Span = tuple[float, float]


@dataclass(frozen=True)
class Task:
    entry: Entry
    label: Any
    draw: Draw = field(default_factory=Draw)


def decode_clip(task: Task, pipeline: Pipeline, **loading: Any) -> tuple[Clip, None]:
    pipeline = replace(pipeline, draw=task.draw)
    return read_clip(task.entry.file, pipeline, **_for_entry(task.entry, loading)), None


def decode_windows(task: Task, pipeline: Pipeline, **loading: Any) -> Iterator[tuple[Clip, Span]]:
    pipeline = replace(pipeline, draw=task.draw)
    for window in read_windows(task.entry.file, pipeline, **_for_entry(task.entry, loading)):
        yield window.clip, (window.start, window.end)


def decode_chunks(task: Task, pipeline: Pipeline, **loading: Any) -> Iterator[tuple[Clip, None]]:
    pipeline = replace(pipeline, draw=task.draw)
    for chunk in read_chunks(task.entry.file, pipeline, **_for_entry(task.entry, loading)):
        yield chunk, None


def _for_entry(entry: Entry, loading: dict[str, Any]) -> dict[str, Any]:
    """A range in the list comes before the config's."""
    if opener := loading.get("opener"):
        loading = loading | {"opener": opener.for_fields(entry.labels)}
    if entry.start is None and entry.end is None:
        return loading
    return loading | {"start": entry.start, "end": entry.end}
