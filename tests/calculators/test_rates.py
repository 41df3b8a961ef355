import itertools
import random

import pytest

from tests.graph.kit import Rig, node, through

RESAMPLER, THINNER = "PacketResamplerCalculator", "PacketThinnerCalculator"


@pytest.mark.parametrize(
    ("options", "ticks"),
    [
        ({}, [2, 4]),
        ({"output_only_when_all_inputs_received": True}, [4]),
        ({"output_packets_only_when_all_inputs_received": True}, [4]),
    ],
)
def test_cloner_can_wait_until_every_input_has_a_value(options, ticks):
    cloner = node("PacketClonerCalculator", "TICK:tick a b", "x y", options=options)
    with Rig("a b tick", cloner, watch="x y").started() as rig:
        rig.add("a", 1)
        rig.add("b", 4)
        rig.add("tick", 0, 2, 4)
    assert (rig.seen["x"], rig.seen["y"]) == ([(1, tick) for tick in ticks], [(4, 4)])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(103, 103), (112, 113), (121, 123)]),
        ({"flush_last_packet": False}, [(103, 103), (112, 113)]),
        ({"base_timestamp": 0}, [(103, 100), (112, 110), (121, 120)]),
        ({"start_time": 113, "end_time": 123}, [(112, 113)]),
    ],
)
def test_resampler_options(options, expected):
    assert through(RESAMPLER, [103, 112, 121], frame_rate=100_000, **options) == expected


@pytest.mark.parametrize("seed", range(20))
def test_resampler_fills_every_slot_in_order_and_never_drifts(seed):
    rng = random.Random(seed)
    rate = rng.choice([0.5, 12, 30000 / 1001, 60])
    times = list(itertools.accumulate((rng.randint(1, 200_000) for _ in range(100)), initial=-(10**6)))
    sources, slots = zip(*through(RESAMPLER, times, frame_rate=rate), strict=True)
    count = round((times[-1] - times[0]) * rate / 1e6) + 1
    assert slots == pytest.approx([times[0] + n * 1e6 / rate for n in range(count)], abs=0.5)
    for source, slot in zip(sources, slots, strict=True):
        nearest = min(reversed(times), key=lambda time, slot=slot: abs(time - slot))
        if abs(abs(nearest - slot) - 5e5 / rate) > 1:
            before = max(time for time in times if time <= slot)
            assert source == (nearest if abs(nearest - slot) < 5e5 / rate else before)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start_time": 4, "end_time": 14}, [(4, 4), (10, 10)]),
        ({"thinner_type": "SYNC"}, [(2, 0), (6, 5), (10, 10), (14, 15)]),
        ({"thinner_type": "SYNC", "start_time": 3, "end_time": 12}, [(4, 3), (8, 8)]),
    ],
)
def test_thinner_options(options, expected):
    assert through(THINNER, range(2, 15, 2), period=5, **options) == expected
