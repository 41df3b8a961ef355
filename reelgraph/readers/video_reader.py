"""The zoo's "video" reader: file list, ordered parallel decode, batch."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from reelgraph.mappers.registry import Draw
from reelgraph.mappers.video import Clip
from reelgraph.readers.class_ids import ClassIds
from reelgraph.readers.decoding import Task, decode_clip, decode_windows
from reelgraph.readers.decorators import batch, map_readers
from reelgraph.readers.entry import Entry
from reelgraph.readers.guarded import Failure, map_entries
from reelgraph.readers.labels import read_labels
from reelgraph.readers.passes import Reader
from reelgraph.readers.xmap import Part
from reelgraph.readers.zoo import DataReader, register_reader
from reelgraph.runtime.errors import UsageError

_LOADING = ("snap", "start", "end", "stream", "square_pixels", "planes")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """One clip of an input, or the failure that stands in its place. It unpacks as `(pixels, label)`."""

    entry: Entry
    label: Any
    """A class id, or a tuple of them; in "infer" mode, the path."""
    clip: Clip | None = None
    failure: Failure | None = None
    span: tuple[float, float] | None = None
    """The start and end of its window, in seconds."""
    last: bool = True
    """Whether no more of this input follows."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.clip and self.clip.pixels, self.label))

    def __getitem__(self, position: int) -> Any:
        return tuple(self)[position]

    def __len__(self) -> int:
        return 2


@register_reader("video")
class VideoReader(DataReader):
    """Batches of `Sample`s, decoded in worker processes.

    In "train" mode each pass shuffles the list and takes a random frame from each segment, both from the
    seed, the pass's number and the position in the list. In "infer" mode a failed file is a sample with no
    clip. In the other modes it is logged and shortens its batch, and `max_failures` of them stop the pass.
    """

    def create_reader(self) -> Callable[[], Iterable[list[Sample]]]:
        options = self.options
        loading = {key: getattr(options, key) for key in _LOADING}
        decode: Callable[[Task], Any] = partial(decode_clip, pipeline=options.pipeline(), **loading)
        if options.window:
            loading |= {"window": options.window, "stride": options.stride}
            decode = partial(decode_windows, pipeline=options.pipeline(), **loading)
        imports = self.cfg.get("imports", [])
        parts = map_entries(
            decode,
            self._tasks(),
            workers=options.workers,
            timeout=options.timeout,
            imports=imports,
            profiler=self.profiler,
        )
        batches = batch(map_readers(self._sample, parts), options.batch_size)
        return batches if self.mode == "infer" else partial(self._without_failures, batches)

    def _tasks(self) -> Reader[Task]:
        if self.mode == "infer":
            return lambda: (Task(entry, entry.path) for entry in self.entries())
        options, entries = self.options, list(self.entries())
        names = None if options.class_names is None else read_labels(options.class_names)
        ids = ClassIds(names, first_id=options.first_id, label_form=options.label_form).of_list(entries)
        labels = ids if options.label_form == "multi" else [only for (only,) in ids]
        if self.mode != "train":
            return lambda: map(Task, entries, labels)
        epochs = count()

        def shuffled() -> Iterator[Task]:
            epoch = next(epochs)
            order = np.random.default_rng([options.seed, epoch]).permutation(len(entries)).tolist()
            return (Task(entries[i], labels[i], Draw(options.seed, epoch, i, train=True)) for i in order)

        return shuffled

    def _sample(self, part: Part[Task, Any]) -> Sample:
        task = part.item
        if part.value is None:
            return Sample(task.entry, task.label, failure=Failure.of(part.error) if part.error else None)
        clip, span = part.value
        return Sample(task.entry, task.label, clip, span=span, last=part.last)

    def _without_failures(self, batches: Reader[list[Sample]]) -> Iterator[list[Sample]]:
        failures = 0
        for samples in batches():
            for sample in samples:
                if sample.failure:
                    failures += 1
                    _log.warning("%s was left out: %s", sample.entry.path, sample.failure.reason)
                    if failures >= self.options.max_failures:
                        raise UsageError(
                            f"{failures} videos have failed in this pass, the last being {sample.entry.path} "
                            f"({sample.failure.reason}); mend the list, or raise reader.max_failures"
                        )
            if sound := [sample for sample in samples if sample.clip]:
                yield sound
