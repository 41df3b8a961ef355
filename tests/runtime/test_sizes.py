from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from reelgraph.runtime.sizes import size_of

MEGABYTE = np.zeros((500, 500), np.float32)


@dataclass(frozen=True, slots=True)
class Slotted:
    planes: object


class KeysAsAttributes(dict):
    __getattr__ = dict.__getitem__


@pytest.mark.parametrize(
    "value",
    [
        MEGABYTE,
        bytes(1_000_000),
        memoryview(MEGABYTE),
        (MEGABYTE, 3, None),
        [MEGABYTE, MEGABYTE],
        {"clip": SimpleNamespace(pixels=[Slotted((MEGABYTE,))])},
        KeysAsAttributes(pixels=MEGABYTE),
        SimpleNamespace(pixels=MEGABYTE, library=np, kind=Slotted),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_megabyte_is_counted_once_wherever_it_is_kept(value):
    assert size_of(value) == pytest.approx(1_000_000, abs=200)


def test_cycles_and_deep_nesting_end():
    cycle = [MEGABYTE]
    cycle.append(cycle)
    nested = []
    for _ in range(2000):
        nested = [nested]
    assert size_of([cycle, nested]) == 1_000_000
