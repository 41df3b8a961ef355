"""Tagging: the reader's batches go through the config's graph, and rows come out."""

import os
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from copy import deepcopy
from itertools import chain, islice
from typing import Any

from omegaconf import DictConfig

from reelgraph.config.checking import ConfigError
from reelgraph.config.loading import ConfigSource, Overrides, to_plain
from reelgraph.graph import CalculatorGraph, GraphError, Packet
from reelgraph.jobs.accuracy import Accuracy
from reelgraph.jobs.job import Job
from reelgraph.jobs.placement import batches_for, graph_for, loaded
from reelgraph.jobs.recipe import DEFAULT_RECIPE, load_config, load_with_flags
from reelgraph.jobs.results import Result, Row
from reelgraph.jobs.sharding import ShardName
from reelgraph.models.python_engine import Function
from reelgraph.models.zoo import InputSpec, Model, build_model
from reelgraph.readers.entry import Entry
from reelgraph.readers.inputs import Name
from reelgraph.readers.labels import read_labels
from reelgraph.readers.passes import close_iterator
from reelgraph.readers.samples import Sample
from reelgraph.readers.zoo import READERS
from reelgraph.runtime.cpu import cpu_budget
from reelgraph.runtime.errors import UsageError
from reelgraph.runtime.timing import Profiler

Labels = str | os.PathLike[str] | Sequence[str]


def tag(
    inputs: Name | Iterable[Name] | None = None,
    *,
    config: ConfigSource = DEFAULT_RECIPE,
    model: Function | None = None,
    labels: Labels | None = None,
    top_k: int | None = None,
    output: Name | None = None,
    overwrite: bool = False,
    device: str | None = None,
    workers: int | None = None,
    snap: bool | None = None,
    window: float | None = None,
    stride: float | None = None,
    timeout: float | None = None,
    shard: ShardName | None = None,
    ray: bool = False,
    overrides: Overrides = (),
    profiler: Profiler | None = None,
) -> Generator[Row, None, None]:
    """Return an iterator of one row for each video, in order. Work starts when it is first asked for a row.

    `inputs` are videos, folders or file lists. The options are those of `reelgraph tag`, and replace the
    config's values. A mistake in them raises `UsageError` here; an unreadable video gets a row with "error".
    `model` is a callable, such as a PyTorch module, to use in place of the config's.
    """
    flags = {"top_k": top_k, "device": device, "snap": snap, "window": window, "stride": stride}
    cfg = load_with_flags(config, overrides, workers=workers, timeout=timeout, **flags)
    return TagJob(inputs, cfg, labels, profiler, model).spread(shard, ray).rows(output, overwrite=overwrite)


def model_for(cfg: DictConfig, labels: Labels | None = None, function: Function | None = None) -> Model:
    """Return the config's model, for `labels` if given, or else the config's."""
    labels = to_plain(cfg.model.labels) if labels is None else labels
    return build_model(cfg, None if labels is None else read_labels(labels), function)


class TagJob(Job):
    def __init__(
        self,
        inputs: Name | Iterable[Name] | None,
        cfg: DictConfig,
        labels: Labels | None = None,
        profiler: Profiler | None = None,
        function: Function | None = None,
    ) -> None:
        super().__init__(inputs, deepcopy(cfg), profiler)
        if cfg.graph:
            _require_tagging_streams(CalculatorGraph(to_plain(cfg.graph), cfg=self.cfg))
        self.model = self.make_model(labels, function)
        default_graph = to_plain(load_config(getattr(self.model, "recipe", DEFAULT_RECIPE)).graph)
        self._graph = self.graph_config(to_plain(cfg.graph), default_graph)
        _fit_reader_to_model(self.cfg.reader, self.model.input)
        self._reader = READERS.get(cfg.reader.name)(cfg.reader.name, "infer", self.cfg)
        self.description = f"Tagged with {self.model.description}"
        self.settings = {
            "job": "tag",
            **self.model.settings,
            "top_k": cfg.model.top_k,
            **self._reader.options.shaping(),
            "graph": None if self._graph == default_graph else self._graph,
        }
        names = None if labels is None else list(self.model.labels)
        self.arguments, self._is_warm = {"cfg": cfg, "labels": names, "function": function}, False
        self._accuracy = Accuracy(self.model.labels, self._reader.options, cfg.model.top_k)

    def make_model(self, labels: Labels | None, function: Function | None) -> Model:
        return model_for(self.cfg, labels, function)

    def graph_config(self, given: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
        """The default recipe's graph, like none at all, stands for the one that the model needs."""
        return default if given in ({}, to_plain(load_config().graph)) else given

    def side_packets(self) -> dict[str, Any]:
        predictor = getattr(self.model, "predictor", None)
        return {"model": self.model} | ({"predictor": predictor} if predictor else {})

    def entries(self) -> Iterator[Entry]:
        return self._accuracy.watch(self.entries_of_all_shards(), self.shard.holds)

    def results(
        self, output: Name | None = None, *, overwrite: bool = False
    ) -> Generator[Result, None, None]:
        with closing(super().results(output, overwrite=overwrite)) as results:
            for result in results:
                self._accuracy.add(result.row)
                yield result

    def summarise(self) -> Iterator[str]:
        return self._accuracy.summary()

    @contextmanager
    def warmed(self) -> Iterator[None]:
        with loaded(self.model, cpu_budget()):
            self._is_warm = True
            try:
                yield
            finally:
                self._is_warm = False

    def can_use_gpu(self) -> bool:
        return self.cfg.model.device != "cpu" and self.cfg.model.precision in ("auto", "float32")

    def run(self, entries: Iterable[Entry]) -> Generator[Row, None, None]:
        # A clip to each core wastes least, but a few videos are done sooner if the cores share each one.
        entries = iter(entries)
        first = list(islice(entries, cpu_budget()))
        if not first:
            return
        lanes = cpu_budget() if self.options.window or self._reader.options.chunk else len(first)
        self._reader.entries, self._reader.profiler = lambda: chain(first, entries), self.profiler
        with ExitStack() as stack:
            batches = iter(self._reader.create_reader()())  # Decoding starts while the model loads.
            stack.callback(close_iterator, batches)
            with self.profiler.measure("model", is_setup=True) if self.profiler else nullcontext():
                stack.enter_context(nullcontext() if self._is_warm else loaded(self.model, lanes))
            graph = self._make_graph(lanes)
            rows = graph.add_output_stream_poller("rows", max_queue_size=2 * lanes)
            graph.start_run(self.side_packets())
            stack.enter_context(graph)
            feeder = _Feeder(batches_for(self.model, batches), graph)
            made = 0
            for packet in rows:
                made += len(packet.value)
                yield from packet.value
            graph.wait_until_done()
            if feeder.error:
                raise feeder.error
            if made != feeder.inputs:
                raise UsageError(
                    f"the graph must give one row for each input, but gave {made} for {feeder.inputs}"
                )

    def describe(self, row: Row) -> Iterator[tuple[str, str]]:
        def tags(scored: Row) -> str:
            return ", ".join(
                f"{tag['class_name']} {tag['probability'] or 0:.0%}" for tag in scored.get("tags", ())
            )

        yield row["path"], tags(row)
        for window in row.get("windows", ()):
            yield f"  {window['start']:.1f} to {window['end']:.1f} s", tags(window)

    def _make_graph(self, lanes: int) -> CalculatorGraph:
        config = deepcopy(self._graph)
        for node in config.get("node", ()):
            if node["calculator"] == "InferenceCalculator":
                node.setdefault("max_in_flight", lanes)
        return graph_for(self.model, config, self.cfg, self.profiler)


def _require_tagging_streams(graph: CalculatorGraph) -> None:
    if list(graph.plan.input_streams) != ["samples"] or "rows" not in graph.plan.streams:
        raise ConfigError("graph", "needs the one input stream 'samples', and a stream 'rows', for tagging")


class _Feeder:
    """Adds the batches to the graph from a thread of its own, so that rows come out while it waits."""

    def __init__(self, batches: Iterator[list[Sample]], graph: CalculatorGraph) -> None:
        self.error: BaseException | None = None
        self.inputs = 0
        threading.Thread(
            target=self._feed, args=(batches, graph), name="reelgraph-feeder", daemon=True
        ).start()

    def _feed(self, batches: Iterator[list[Sample]], graph: CalculatorGraph) -> None:
        try:
            for number, samples in enumerate(batches):
                if not all(isinstance(sample, Sample) for sample in samples):
                    raise UsageError("for tagging, a reader's batches must be lists of reelgraph.Sample")
                self.inputs += sum(sample.last for sample in samples)
                graph.add_packet_to_input_stream("samples", Packet(samples, number))
        except BaseException as error:
            self.error = error  # It waits for the rows before it.
        with suppress(GraphError):
            graph.close_input_stream("samples")


def _fit_reader_to_model(reader: DictConfig, spec: InputSpec) -> None:
    if spec.reader is not None:
        reader.update(spec.reader)
        return
    for key, needed in (("num_frames", spec.num_frames), ("crop_size", spec.size)):
        # A user's mapper may be what brings a clip to the model's shape.
        if reader[key] not in (None, needed) and not reader.mappers:
            raise ConfigError(
                f"reader.{key}", f"is {reader[key]}, but the model takes {needed}; leave it out"
            )
        reader[key] = reader[key] or needed
    reader.short_side = reader.short_side or reader.crop_size
