"""Running a mapper on one input, the same way in a thread and in a worker process."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from enum import Enum
from time import perf_counter
from types import GeneratorType
from typing import Any, NamedTuple


class Nothing(Enum):
    """Stands where there is no value, since None is one. An enum keeps its identity when pickled."""

    NOTHING = 0


NOTHING = Nothing.NOTHING


# A tuple, because one is made for every value and a frozen dataclass is slower to build.
class Step(NamedTuple):
    """One stretch of a mapper's work: up to a value, an error, or the end of its generator."""

    value: Any
    error: BaseException | None
    last: bool
    started: float
    ended: float


Steps = Generator[Step, None, None]


def failed_step(error: BaseException, started: float) -> Step:
    return Step(NOTHING, error, True, started, perf_counter())


def run_mapper(mapper: Callable[[Any], Any], item: Any) -> Steps:
    """Yield the mapper's work on `item`. Exactly one step is `last`, and the mapper's error is a step."""
    started = perf_counter()
    try:
        result = mapper(item)
    except BaseException as error:
        yield failed_step(error, started)
        return
    if isinstance(result, GeneratorType):
        with closing(result):
            while not (step := _advance(result, started)).last:
                yield step
                started = perf_counter()
        yield step
    else:
        yield Step(result, None, True, started, perf_counter())


def _advance(values: Iterator[Any], started: float) -> Step:
    try:
        value = next(values, NOTHING)
    except BaseException as error:
        return failed_step(error, started)
    return Step(value, None, value is NOTHING, started, perf_counter())
