"""The reader zoo, as in VideoTag, and the config section that sets a reader up."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

from omegaconf import DictConfig

from reelgraph.config.checking import AtLeast, AtMost, ConfigError, parse
from reelgraph.config.loading import register_section, to_plain
from reelgraph.config.registry import Registry
from reelgraph.mappers.geometry import MAX_SIDE
from reelgraph.mappers.registry import build_mapper
from reelgraph.mappers.samplers import MAX_FRAMES
from reelgraph.readers.class_ids import LabelForm
from reelgraph.readers.entry import Entry
from reelgraph.readers.inputs import ListName, read_inputs
from reelgraph.readers.passes import Reader
from reelgraph.runtime.errors import UsageError, suggest
from reelgraph.runtime.timing import Profiler

Mode = Literal["train", "valid", "test", "infer"]
_Count = Annotated[int, AtLeast(1)]
_Side = Annotated[int, AtLeast(1), AtMost(MAX_SIDE)]
_Seconds = Annotated[float, AtLeast(0.001), AtMost(1e9)]

READERS: Registry[Callable[[str, Mode, DictConfig], "DataReader"]] = Registry("reader")
register_reader = READERS.register


@register_section("reader")
@dataclass(frozen=True)
class ReaderConfig:
    """docs/config.md says what each key means."""

    name: Annotated[str, READERS] = "video"
    filelist: str | None = None
    root: str | None = None
    columns: dict[str, str] | None = None
    class_names: list[str] | str | None = None
    first_id: int | None = None
    label_form: LabelForm = "single"
    num_frames: Annotated[_Count, AtMost(MAX_FRAMES)] | None = None
    short_side: _Side | None = None
    crop_size: _Side | None = None
    snap: bool = False
    window: _Seconds | None = None
    stride: _Seconds | None = None
    stream: Annotated[int, AtLeast(0)] | None = None
    square_pixels: bool = False
    planes: bool = False
    mappers: list[Annotated[str | dict[str, Any], build_mapper]] = field(default_factory=list)
    batch_size: _Count = 1
    workers: Annotated[_Count, AtMost(1024)] | None = None
    timeout: _Seconds | None = None
    max_failures: _Count = 36
    seed: Annotated[int, AtLeast(0)] = 0

    def __post_init__(self) -> None:
        if self.stride and not self.window:
            raise ConfigError("reader.stride", "is the step between windows, so it needs a window")
        if self.short_side and self.crop_size and self.crop_size > self.short_side:
            raise ConfigError("reader.crop_size", f"is larger than reader.short_side, {self.short_side}")

    def list_input(self) -> ListName:
        if self.filelist is None:
            raise UsageError("there are no inputs; give a file list or a folder as reader.filelist")
        return ListName(self.filelist)


class DataReader:
    """The base of the zoo's readers. A subclass gives `create_reader`.

    A job sets `entries` to the inputs that it still needs, and `profiler` if it wants timings.
    """

    def __init__(self, name: str, mode: Mode, cfg: DictConfig) -> None:
        self.name, self.mode, self.cfg = name, mode, cfg
        self.options: ReaderConfig = parse(ReaderConfig, to_plain(cfg.get("reader", {})), "reader")
        self.entries: Reader[Entry] = self._listed_entries
        self.profiler: Profiler | None = None

    def create_reader(self) -> Callable[[], Iterable[list[Any]]]:
        """Return a reader of batches."""
        raise NotImplementedError(f"{type(self).__name__} needs a create_reader method")

    def _listed_entries(self) -> Iterator[Entry]:
        return read_inputs([self.options.list_input()], root=self.options.root, columns=self.options.columns)


def get_reader(name: str, mode: Mode, cfg: DictConfig) -> Callable[[], Iterable[list[Any]]]:
    """Return the named reader's batches, as a function that starts a new pass at each call."""
    if mode not in get_args(Mode):
        raise UsageError(f"mode {mode!r} is unknown; {suggest(mode, get_args(Mode))}")
    return READERS.get(name)(name, mode, cfg).create_reader()
