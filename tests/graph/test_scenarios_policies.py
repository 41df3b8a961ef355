"""Conformance scenarios 22 to 27: the input policies.

The scenarios come from the tests and the behaviour of MediaPipe (github.com/google-ai-edge/mediapipe,
Apache-2.0).
"""

import pytest

from tests.graph.kit import PASS, Rig, mapping, node, recorder, scripted, source


def test_22_immediate_calls_for_each_packet_and_once_for_a_stream_that_ends():
    calculator, calls = recorder()
    with Rig("a b", node(calculator, "a b", policy="ImmediateInputStreamHandler")).started() as rig:
        rig.step("a", 10)
        rig.step("b", 5)
        rig.step_bound("a", 20)
        assert calls == [(10, [10, None]), (5, [None, 5])]
        rig.step_close("b")
        assert [values for _, values in calls[2:]] == [[None, None]]
    assert len(calls) == 3


def test_23_sync_sets_do_not_wait_for_each_other():
    calculator, calls = recorder()
    groups = [{"tag_index": [":0", ":1"]}, {"tag_index": [":2"]}]
    policy = {"input_stream_handler": "SyncSetInputStreamHandler", "options": {"sync_set": groups}}
    with Rig("a b c", node(calculator, "a b c", policy=policy)).started() as rig:
        rig.step("a", 1)
        rig.step("c", 5)
        assert calls == [(5, [None, None, 5])]
        rig.step("b", 1)
        assert calls[1:] == [(1, [1, 1, None])]


@pytest.mark.parametrize(
    ("fixed_min_size", "expected"),
    [
        (False, [[5, 6], [5, 6, 7], [5, 6, 7]]),
        (True, [[1, 2, 3, 4, 5, 6], [3, 4, 5, 6, 7], [4, 5, 6, 7]]),
    ],
)
def test_24_fixed_size_drops_late_arrivals_below_the_cut(fixed_min_size, expected):
    options = {"trigger_queue_size": 4, "target_queue_size": 3, "fixed_min_size": fixed_min_size}
    policy = {"input_stream_handler": "FixedSizeInputStreamHandler", "options": options}
    with Rig("a b c", node(PASS, "a b c", "x y z", policy=policy), watch="x y z").started() as rig:
        rig.add("a", *range(1, 7))
        rig.step("b", *range(3, 8))
        rig.step("c", *range(4, 8))
    assert [rig.times(stream) for stream in "xyz"] == expected


def test_25_barriers_compute_dot_products_whatever_the_timestamps():
    def at_zero(values):
        remaining = list(values)
        return scripted(lambda cc: cc.emit(remaining.pop(0), timestamp=0) if remaining else cc.stop())

    def splitter():
        held = []

        def split(cc):
            held.append(cc.inputs[0].value)
            if len(held) == 3:
                for port in range(3):
                    cc.emit(held.pop(0), port)

        return scripted(split)

    sink, calls = recorder()
    nodes = (
        node(at_zero(range(15)), "", "u"),
        node(source(range(1, 16)), "", "v"),
        node(splitter(), "u", "u0 u1 u2"),
        node(splitter(), "v", "v0 v1 v2"),
        *(node(mapping(lambda u, v: u * v), f"u{i} v{i}", f"p{i}") for i in range(3)),
        node(mapping(lambda *products: sum(products)), "p0 p1 p2", "dot"),
        node(sink, "dot"),
    )
    Rig("", *nodes, input_stream_handler="BarrierInputStreamHandler").run()
    assert [dot for _, (dot,) in calls] == [8, 62, 170, 332, 548]


def test_26_timestamp_align_moves_a_stream_to_the_clock_of_the_base():
    options = {"timestamp_base_tag_index": "CAMERA"}
    policy = {"input_stream_handler": "TimestampAlignInputStreamHandler", "options": options}
    align = node(PASS, "CAMERA:camera VIDEO:video", "CAMERA:base VIDEO:aligned", policy=policy)
    with Rig("camera video", align, watch="base aligned").started() as rig:
        rig.step("camera", 101, 102)
        rig.step("video", 1)
        assert (rig.times("base"), rig.seen["aligned"]) == ([101, 102], [])
        rig.step("camera", 103)
        rig.step("video", 4)
        assert (rig.times("base"), rig.seen["aligned"]) == ([101, 102, 103], [(1, 103)])
    assert rig.seen["aligned"] == [(1, 103), (4, 106)]


def test_27_mux_forwards_the_selected_input_of_three_gates():
    gates = [node("GateCalculator", f"in{i} ALLOW:allow{i}", f"gated{i}") for i in range(3)]
    mux = node("MuxCalculator", "INPUT:0:gated0 INPUT:1:gated1 INPUT:2:gated2 SELECT:select", "OUTPUT:x")
    with Rig("in0 in1 in2 allow0 allow1 allow2 select", *gates, mux, watch="x").started() as rig:
        for select in range(3):
            for index, value in enumerate([1000, 900, 800]):
                rig.add(f"in{index}", select + 1, value=value)
                rig.add(f"allow{index}", select + 1, value=index == select)
            rig.step("select", select + 1, value=select)
        assert rig.seen["x"] == [(1000, 1), (900, 2), (800, 3)]
