"""Conformance scenarios 28 to 35: the flow-control calculators.

The scenarios come from the tests and the behaviour of MediaPipe (github.com/google-ai-edge/mediapipe,
Apache-2.0).
"""

import pytest

from tests.graph.kit import PASS, Rig, mapping, node, through


@pytest.mark.parametrize(
    ("max_in_queue", "passed", "allowed"),
    [(0, [0, 3], [True, False, False, True]), (1, [0, 2], [True, False, True])],
)
def test_28_flow_limiter_drops_frames_while_one_is_in_flight(max_in_queue, passed, allowed):
    options = {"max_in_queue": max_in_queue}
    limiter = node("FlowLimiterCalculator", "a FINISHED:finished", "x ALLOW:allow", options=options)
    with Rig("a finished", limiter, watch="x allow").started() as rig:
        rig.step("a", 0, 1, 2)
        rig.step("finished", 0)
        rig.step("a", 3)
        assert (rig.times("x"), rig.values("allow")) == (passed, allowed)


def test_29_gate_passes_allowed_packets_and_reports_flips():
    def gated(decisions):
        gate = node("GateCalculator", "a ALLOW:allow", "x STATE_CHANGE:flip")
        with Rig("a allow", gate, watch="x flip").started() as rig:
            for timestamp, decision in enumerate(decisions, 42):
                rig.add("a", timestamp)
                rig.add("allow", timestamp, value=decision)
        return rig

    assert gated([True, False, True, False]).times("x") == [42, 44]
    assert gated([False, True, True, False]).seen["flip"] == [(True, 43), (False, 45)]


def test_30_cloner_repeats_the_earlier_packet_at_each_tick():
    with Rig("a tick", node("PacketClonerCalculator", "a tick", "x"), watch="x").started() as rig:
        rig.add("a", 5000, value=1)
        rig.add("tick", 10000, 10001, 10002)
        rig.add("a", 15000, value=2)
    assert rig.seen["x"] == [(1, 10000), (1, 10001), (1, 10002)]


def test_31_resampler_fills_empty_periods_with_the_latest_packet():
    resampled = through("PacketResamplerCalculator", [0, 5000, 16666, 83334], frame_rate=30)
    assert resampled == [(0, 0), (16666, 33333), (16666, 66667), (83334, 100000)]


def test_32_resampler_takes_the_nearest_of_several_packets_in_a_period():
    timestamps = [0, 16666, 16667, 20000, 33300, 49999, 50000, 66600]
    resampled = through("PacketResamplerCalculator", timestamps, frame_rate=30)
    assert resampled == [(0, 0), (33300, 33333), (66600, 66667)]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"thinner_type": "ASYNC"}, [2, 8, 14]),
        ({"thinner_type": "SYNC", "start_time": 0, "sync_output_timestamps": False}, [2, 6, 10, 14]),
    ],
)
def test_33_thinner_keeps_one_packet_a_period(options, kept):
    assert through("PacketThinnerCalculator", range(2, 15, 2), period=5, **options) == [(t, t) for t in kept]


def test_34_previous_loopback_gives_the_last_value_at_the_current_timestamp():
    nodes = (
        node("PreviousLoopbackCalculator", "MAIN:a LOOP:out", "PREV_LOOP:previous", back_edge="LOOP"),
        node(PASS, "a previous", "out previous_out"),
        node(mapping(lambda now, before: (now, before)), "out previous_out", "x"),
    )
    with Rig("a", *nodes, watch="x").started() as rig:
        for count, timestamp in enumerate([1, 2, 5, 15], 1):
            rig.step("a", timestamp)
            assert len(rig.seen["x"]) == count
    assert rig.seen["x"] == [((1, None), 1), ((2, 1), 2), ((5, 2), 5), ((15, 5), 15)]


def test_35_a_loop_maps_each_list_and_gives_nothing_for_an_empty_one():
    nodes = (
        node("BeginLoopCalculator", "ITERABLE:a", "ITEM:item BATCH_END:end"),
        node(mapping(lambda number: number + 1, offset=0), "item", "incremented"),
        node("EndLoopCalculator", "ITEM:incremented BATCH_END:end", "ITERABLE:x"),
    )
    with Rig("a", *nodes, watch="x").started() as rig:
        for timestamp, numbers in enumerate([[0, 1], [], [2, 3]]):
            rig.add("a", timestamp, value=numbers)
    assert rig.seen["x"] == [([1, 2], 0), ([3, 4], 2)]
