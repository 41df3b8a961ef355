"""Running a mapper on one input, the same way in a thread and in a worker process."""

from collections.abc import Callable, Generator
from contextlib import closing
from enum import Enum
from time import perf_counter
from types import GeneratorType
from typing import Any, NamedTuple


class Nothing(Enum):
    """Stands where there is no value, since None is one. An enum keeps its identity when pickled."""

    NOTHING = 0


NOTHING = Nothing.NOTHING


# A tuple, because one is made for every value and a frozen dataclass takes three times as long.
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
    """Yield the mapper's work on `item`. Exactly one step is `last`, and nothing is raised."""
    started = perf_counter()
    try:
        result = mapper(item)
        if isinstance(result, GeneratorType):
            with closing(result):
                for value in result:
                    yield Step(value, None, False, started, perf_counter())
                    started = perf_counter()
            result = NOTHING
    except GeneratorExit:
        return
    except BaseException as error:
        yield failed_step(error, started)
    else:
        yield Step(result, None, True, started, perf_counter())
