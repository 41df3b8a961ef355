"""Conformance scenarios 1 to 21: the framework's rules.

The scenarios come from the tests and the behaviour of MediaPipe (github.com/google-ai-edge/mediapipe,
Apache-2.0). Where reelgraph differs on purpose, the test says so, and docs/graph.md lists it.
"""

import itertools
import random
import threading
import time
from typing import Any

import pytest

from reelgraph.graph import (
    CalculatorError,
    DeadlockError,
    GraphCancelledError,
    GraphError,
    Packet,
    PortSpec,
    QueueFullError,
    Timestamp,
    TimestampError,
)
from reelgraph.runtime.errors import UsageError
from tests.graph.kit import PASS, PATIENCE, Rig, mapping, node, pairs, scripted, source


def unit_delay():
    return scripted(
        lambda cc: cc.emit(cc.inputs[0].value, timestamp=cc.timestamp + 1),
        open=lambda cc: cc.emit(0, timestamp=0),
    )


def test_01_a_timestamp_passes_once_it_is_settled_on_every_input():
    with Rig("a b", node(PASS, "a b", "x y"), watch="x y").started() as rig:
        rig.step("a", 1)
        assert (rig.times("x"), rig.times("y")) == ([], [])
        rig.step("b", 2)
        assert (rig.times("x"), rig.times("y")) == ([1], [])
        rig.step("a", 2)
        assert (rig.times("x"), rig.times("y")) == ([1, 2], [2])


def test_02_a_batch_waits_until_it_is_full_and_is_flushed_at_close():
    policy = {"input_stream_handler": "DefaultInputStreamHandler", "options": {"batch_size": 2}}
    with Rig("a", node(PASS, "a", "x", policy=policy), watch="x").started() as rig:
        rig.step("a", 1)
        assert rig.times("x") == []
        rig.step("a", 2, 3)
        assert rig.times("x") == [1, 2]
    assert rig.times("x") == [1, 2, 3]


@pytest.mark.parametrize(
    ("timestamp", "message"),
    [
        (5, "stream 'a'.* expected at least 6, received 5"),
        (Timestamp.POSTSTREAM, "POSTSTREAM must be the only one"),
        (Timestamp.UNSET, "UNSET is not allowed in a stream"),
    ],
)
def test_03_a_packet_out_of_order_is_refused(timestamp, message):
    """MediaPipe fails the run. Here the call that adds the packet raises, and the run goes on."""
    with Rig("a", node(PASS, "a", "x"), watch="x").started() as rig:
        rig.add("a", 5)
        with pytest.raises(TimestampError, match=message):
            rig.add("a", timestamp)
        rig.add("a", 6)
    assert rig.times("x") == [5, 6]


def test_04_open_close_and_a_source_see_their_special_timestamps():
    in_source, in_sink, numbers = [], [], itertools.count()

    def note_in(log):
        return lambda cc: log.append(cc.timestamp)

    def produce(cc):
        in_source.append(cc.timestamp)
        number = next(numbers)
        cc.emit(number, timestamp=number)
        if number == 4:
            cc.stop()

    producer = scripted(produce, open=note_in(in_source), close=note_in(in_source))
    sink = scripted(note_in(in_sink), open=note_in(in_sink), close=note_in(in_sink))
    Rig("", node(producer, "", "a"), node(sink, "a")).run()
    assert in_source == [Timestamp.UNSTARTED, 0, 0, 0, 0, 0, Timestamp.DONE]
    assert in_sink == [Timestamp.UNSTARTED, 0, 1, 2, 3, 4, Timestamp.DONE]


@pytest.mark.parametrize(("offset", "before_close"), [(0, [0, 1, 2, 3]), (None, [])])
def test_05_an_offset_settles_the_output_of_a_silent_node(offset, before_close):
    nodes = node(scripted(offset=offset), "a", "silence"), node(PASS, "a silence", "x y")
    with Rig("a", *nodes, watch="x").started() as rig:
        rig.step("a", 0, 1, 2, 3)
        assert rig.times("x") == before_close
    assert rig.times("x") == [0, 1, 2, 3]


def test_06_a_bound_alone_calls_a_node_that_processes_bounds():
    stamp = scripted(lambda cc: cc.emit("called"), process_timestamp_bounds=True)
    rig = Rig("a", node(stamp, "a", "x"), watch="x")
    with rig.started():
        for bound in range(11, 92, 10):
            rig.step_bound("a", bound)
    assert rig.times("x") == [10, 20, 30, 40, 50, 60, 70, 80, 90]
    rig.seen.clear()
    with rig.started():
        rig.step("a", Timestamp.POSTSTREAM)
    assert rig.times("x") == [Timestamp.POSTSTREAM]


def test_07_an_offset_set_in_process_and_a_packet_before_the_run_are_refused():
    rig = Rig("a", node(scripted(lambda cc: cc.set_offset(0)), "a", "x"))
    with pytest.raises(GraphError, match="call start_run first"):
        rig.add("a", 0)
    with pytest.raises(CalculatorError, match="offset can be set only in open"), rig.started():
        rig.add("a", 0)


def test_08_a_packet_emitted_in_open_comes_first():
    nodes = node(source([1, 2, 3, 4, 5]), "", "a"), node(unit_delay(), "a", "x")
    rig = Rig("", *nodes, watch="x", max_queue_size=1)
    rig.run()
    assert rig.seen["x"] == [(0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)]


def test_09_a_cycle_runs_when_its_back_edge_is_marked():
    def summing_loop(**mark):
        adder = node(
            mapping(lambda a, b: a + b), "a old_sum", "sum", name="adder", policy="EarlyClose", **mark
        )
        delay = node(unit_delay(), "sum", "old_sum", name="delay")
        return Rig("", node(source([1, 2, 3, 4, 5]), "", "a"), adder, delay, watch="sum", max_queue_size=1)

    rig = summing_loop(back_edge=":1")
    rig.run()
    assert rig.seen["sum"] == [(1, 0), (3, 1), (6, 2), (10, 3), (15, 4)]
    with pytest.raises(UsageError, match="cycle: adder -> delay -> adder"):
        summing_loop()


def test_10_if_then_else_gives_each_result_without_waiting_for_the_other_branch():
    demux = scripted(lambda cc: cc.emit(cc.inputs[0].value, cc.inputs[1].value), offset=0)
    nodes = (
        node(demux, "a select", "to_double to_square"),
        node(mapping(lambda x: 2 * x, offset=0), "to_double", "doubled"),
        node(mapping(lambda x: x * x, offset=0), "to_square", "squared"),
        node("MuxCalculator", "INPUT:0:doubled INPUT:1:squared SELECT:select", "OUTPUT:x"),
    )
    with Rig("a select", *nodes, watch="x").started() as rig:
        for number, select, expected in zip([1, 2, 3, 4, 5], [0, 1, 0, 0, 1], [2, 4, 6, 8, 25], strict=True):
            rig.add("a", number)
            rig.step("select", number, value=select)
            assert rig.seen["x"][number - 1 :] == [(expected, number)]


def test_11_source_layers_run_in_turn_and_the_sources_of_a_layer_in_step():
    counter = itertools.count()
    layers = {"first": 0, "left": 1, "right": 1, "last": 2}
    nodes = [
        node(source(itertools.islice(counter, 5)), "", stream, source_layer=layer)
        for stream, layer in reversed(layers.items())
    ]
    rig = Rig("", *nodes, watch=" ".join(layers), num_threads=1)
    rig.run()
    assert rig.values("first") == [0, 1, 2, 3, 4]
    together = [set(both) for both in zip(rig.values("left"), rig.values("right"), strict=True)]
    assert together == [{5, 6}, {7, 8}, {9, 10}, {11, 12}, {13, 14}]
    assert rig.values("last") == [15, 16, 17, 18, 19]


def test_12_one_thread_opens_downstream_and_then_drains_before_it_reads():
    log, timestamps = [], itertools.count()

    def process(cc):
        log.append(cc.node_name)
        timestamp = cc.timestamp if cc.inputs else next(timestamps)
        cc.emit(None, timestamp=timestamp)
        if not cc.inputs and timestamp == 2:
            cc.stop()

    logged = scripted(process, open=lambda cc: log.append(f"open {cc.node_name}"))
    chain = (
        node(logged, "y", "z", name="B"),
        node(logged, "x", "y", name="A"),
        node(logged, "", "x", name="S"),
    )
    Rig("", *chain, num_threads=1).run()
    assert log == ["open S", "open A", "open B", *"SABSABSAB"]


def test_13_parallel_calls_come_out_in_order_in_every_run():
    delays = random.Random(13).choices([0, 0.001, 0.003], k=100)

    def slow_increment(cc):
        time.sleep(delays[cc.timestamp])
        if cc.timestamp % 4:
            cc.emit(cc.inputs[0].value + 1)

    slow = scripted(slow_increment, offset=0)
    rig = Rig("a", node(slow, "a", "b", max_in_flight=5), node(slow, "b", "x", max_in_flight=5), watch="x")
    for _ in range(2):
        with rig.started():
            rig.add("a", *range(100))
        assert rig.seen.pop("x") == [(i + 2, i) for i in range(100) if i % 4]


def test_14_full_queues_grow_only_while_nothing_else_can_run():
    entered, may_go_on, calls = threading.Event(), threading.Event(), []

    def process(cc):
        calls.append(cc.timestamp)
        if cc.timestamp == 10:
            entered.set()
            may_go_on.wait(PATIENCE)

    with Rig("a b", node(scripted(process), "a b"), max_queue_size=2).started() as rig:
        rig.add("a", *range(1, 10))
        rig.step("b", 30)
        assert calls == list(range(1, 10))
        rig.add("a", 10)
        assert entered.wait(PATIENCE)
        rig.graph_input_stream_add_mode = "ADD_IF_NOT_FULL"
        with pytest.raises(QueueFullError):
            rig.add("a", *range(11, 30))
        may_go_on.set()
    # The queue has grown to hold nine, so that is how many it took while the node was blocked.
    assert calls == [*range(1, 20), 30]


def test_15_report_deadlock_names_the_node_and_the_streams():
    rig = Rig("a b", node(PASS, "a b", "x y", name="join"), max_queue_size=1, report_deadlock=True).started()
    rig.add("a", 0)
    with pytest.raises(DeadlockError, match=r"deadlock: node 'join'.* stream 'a' and waits for stream 'b'"):
        rig.add("a", 1)
    with pytest.raises(DeadlockError):
        rig.wait_until_done(PATIENCE)


def test_16_cancel_ends_a_run_whose_inputs_are_open():
    rig = Rig("a b", node(PASS, "a b", "x y")).started()
    rig.add("a", 0)
    rig.step_close("a")
    rig.cancel()
    with pytest.raises(GraphCancelledError):
        rig.wait_until_done(PATIENCE)


def test_17_a_graph_runs_again_after_a_failure():
    class FailsOnce:
        has_failed = False

        def __iter__(self):
            for number in range(10):
                if number == 3 and not self.has_failed:
                    self.has_failed = True
                    raise OSError("the disk is gone")
                yield number

    rig = Rig("", node(source(FailsOnce()), "", "a"), watch="a")
    with pytest.raises(CalculatorError, match="the disk is gone"):
        rig.run()
    assert rig.seen.pop("a") == [(0, 0), (1, 1), (2, 2)]
    rig.run()
    assert rig.values("a") == list(range(10))


def test_18_an_observer_that_raises_fails_the_run_and_sees_no_more():
    seen = []

    def observe(stream, packet):
        seen.append(packet.value)
        if len(seen) == 6:
            raise ValueError("six is enough")

    rig = Rig("", node(source(range(10)), "", "a"))
    rig.observe_output_stream("a", observe)
    with pytest.raises(CalculatorError, match="six is enough"):
        rig.run()
    assert seen == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("limit", range(1, 10))
def test_19_a_bounded_poller_gets_every_packet_and_then_none(limit):
    rig = Rig("", node(source(range(30)), "", "a"))
    poller = rig.add_output_stream_poller("a", max_queue_size=limit)
    with rig.started():
        assert pairs(poller) == [(i, i) for i in range(30)]
        assert poller.next() is None


def test_20_a_side_packet_set_in_close_opens_the_source_that_waits_for_it():
    def report(cc):
        cc.emit(cc.side_inputs[0], timestamp=Timestamp.POSTSTREAM)
        cc.stop()

    counted = []
    counter = scripted(
        counted.append, close=lambda cc: cc.set_side_output(len(counted)), side_outputs={0: int}
    )
    reporter = node(scripted(report, side_inputs={0: int}), "", "x", input_side_packet="count")
    with Rig("a", node(counter, "a", output_side_packet="count"), reporter, watch="x").started() as rig:
        rig.add("a", *range(100))
        rig.close_input_stream("a")
        rig.wait_until_done(PATIENCE)
    assert rig.seen["x"] == [(100, Timestamp.POSTSTREAM)]
    assert rig.get_output_side_packet("count") == Packet(100)

    setter = scripted(lambda cc: cc.set_side_output(1), side_outputs={0: Any})
    twice = Rig("a", node(setter, "a", output_side_packet="once"))
    with pytest.raises(CalculatorError, match="'once' is already set"), twice.started():
        twice.add("a", 0, 1)


def test_21_a_summary_comes_at_max_when_the_input_ends_and_not_after_a_failure():
    def summing_rig(upstream):
        numbers = []

        def add_up(cc):
            if not cc.inputs[0].is_empty:
                numbers.append(cc.inputs[0].value)
            if cc.timestamp == Timestamp.MAX:
                cc.emit(sum(numbers))

        summer = scripted(
            add_up, inputs={0: PortSpec(int)}, input_policy="Immediate", process_timestamp_bounds=True
        )
        return Rig("a", node(upstream, "a", "b"), node(summer, "b", "x"), watch="x").started()

    with summing_rig(PASS) as rig:
        rig.step("a", 10, value=10)
        rig.step("a", 11, value=20)
        assert rig.seen["x"] == []
    assert rig.seen["x"] == [(30, Timestamp.MAX)]

    with pytest.raises(CalculatorError), summing_rig(mapping(lambda number: number / 0)) as failing:
        failing.add("a", 10)
    assert failing.seen["x"] == []
