"""A run from the application's side: errors, deadlocks, waiting, interrupts, and what is left afterwards."""

import gc
import itertools
import pickle
import random
import signal
import sys
import threading
import traceback
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pytest

from reelgraph.graph import (
    CalculatorError,
    DeadlockError,
    GraphCancelledError,
    GraphError,
    Packet,
    PortSpec,
    TimestampError,
)
from reelgraph.runtime.errors import UsageError
from tests.graph.kit import PASS, PATIENCE, Rig, mapping, node, pairs, recorder, scripted, source
from tests.runtime.watching import eventually, settles_at


def graph_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("reelgraph-graph")}


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = graph_threads()
    yield
    assert eventually(lambda: graph_threads() <= before)


def test_an_error_carries_the_node_the_timestamp_and_the_original_traceback():
    def invert(number):
        return 1 / number

    rig = Rig("a", node(mapping(invert), "a", "x", name="inverter"), watch="x")
    message = "'inverter' failed in process at timestamp 0"
    with pytest.raises(CalculatorError, match=message) as caught, rig.started():
        rig.add("a", -1, 0)
    error = caught.value
    assert (error.node, error.timestamp, rig.seen["x"]) == ("inverter", 0, [(-1, -1)])
    assert traceback.extract_tb(error.__cause__.__traceback__)[-1].name == "invert"
    assert rig.has_error()
    assert rig.get_combined_error_message() == str(pickle.loads(pickle.dumps(error)))


def test_every_opened_node_closes_once_after_a_failure_and_later_errors_are_noted():
    closed = []
    watcher = scripted(close=lambda cc: closed.append(type(cc.error)))
    nodes = node(scripted(lambda cc: 1 / 0, close=lambda cc: [][0]), "a", "b"), node(watcher, "b")
    with pytest.raises(CalculatorError, match="ZeroDivision"), Rig("a", *nodes).started() as rig:
        rig.step("a", 0)
    assert closed == [CalculatorError]
    assert "failed in close: IndexError" in rig.get_combined_error_message()


def test_a_failed_call_publishes_nothing():
    rig = Rig("a", node(scripted(lambda cc: (cc.emit(1), 1 / 0)), "a", "x"), watch="x")
    with pytest.raises(CalculatorError), rig.started():
        rig.add("a", 0)
    assert rig.seen["x"] == []


def test_a_calculator_can_catch_its_own_packet_out_of_order():
    def twice(cc):
        cc.emit("first")
        with pytest.raises(TimestampError):
            cc.emit("second")

    with Rig("a", node(scripted(twice), "a", "x"), watch="x").started() as rig:
        rig.add("a", 0, 1)
    assert rig.values("x") == ["first", "first"]


def test_a_bad_packet_is_refused_where_it_is_added_and_the_run_goes_on():
    with Rig("frames", node(mapping(abs, inputs={0: int}), "frames", "x"), watch="x").started() as rig:
        rig.add("frames", 0)
        for _ in range(2):
            with pytest.raises(TypeError, match="must be int, not str"):
                rig.add("frames", 1, value="one")
        with pytest.raises(TypeError, match="from_seconds"):
            rig.add("frames", 1.5, value=1)
        with pytest.raises(UsageError, match="did you mean 'frames'"):
            rig.add("frame", 1)
        rig.add_packet_to_input_stream("frames", Packet(np.int32(-4)), np.int64(1))
    assert rig.seen["x"] == [(0, 0), (4, 1)]


def test_a_parallel_node_overlaps_its_calls_and_fails_in_turn():
    together = threading.Barrier(4, timeout=PATIENCE)
    calculator = mapping(lambda number: (together.wait(), 6 // (2 - number))[1], offset=0)
    rig = Rig("a", node(calculator, "a", "x", max_in_flight=4), watch="x")
    with pytest.raises(CalculatorError, match="at timestamp 2"), rig.started():
        rig.add("a", 0, 1, 2, 3)
    assert rig.values("x") == [3, 6]


def test_queues_stop_growing_at_the_cap_and_the_error_says_who_waits_for_what():
    nodes = node(source(itertools.count()), "", "a"), node(scripted(), "a", "mute")
    rig = Rig("", *nodes, node(PASS, "a mute", "x y", name="join"), max_queue_size=5, max_queue_growth=20)
    with pytest.raises(DeadlockError, match=r"'join' has 25 packets queued on stream 'a' .* stream 'mute'"):
        rig.run()


def test_large_packets_fill_a_queue_and_reach_the_cap_by_their_bytes():
    made, may_go_on, frame = [], threading.Event(), np.zeros(1000, np.uint8)
    frames = node(source(made.append(n) or frame for n in itertools.count()), "", "a")
    with Rig("", frames, node(scripted(lambda cc: may_go_on.wait()), "a"), max_queue_bytes=20_500).started():
        # A full queue of 17 to 20, by what a frame is taken to weigh, and maybe one more in the call.
        is_held = settles_at(lambda: 17 <= len(made) <= 21, True)
        may_go_on.set()
    assert is_held
    stuck = node(scripted(), "a", "mute"), node(scripted(), "a mute")
    with pytest.raises(DeadlockError, match=r"has (7\d|80) packets queued"):
        Rig("", frames, *stuck, max_queue_bytes=5000).run()


def test_a_stall_that_an_open_input_can_end_is_no_deadlock(caplog):
    nodes = node(source(range(50)), "", "a"), node(PASS, "a b", "x y")
    with Rig("b", *nodes, watch="x", max_queue_size=2, max_queue_growth=3).started() as rig:
        assert eventually(lambda: "stalled" in caplog.text)
        rig.close_input_stream("b")
        rig.wait_until_done(PATIENCE)
    assert rig.values("x") == list(range(50))


def test_a_side_packet_that_never_comes_is_named():
    maker = node(scripted(side_outputs={0: Any}), output_side_packet="model")
    user = node(scripted(side_inputs={0: Any}), input_side_packet="model", name="user")
    with pytest.raises(DeadlockError, match="'user' cannot open without side packet 'model'"):
        Rig("", maker, user).run()


def test_a_loop_that_never_started_does_not_lose_its_input_in_silence():
    loop = node(scripted(), "a back", "x", back_edge=":1", name="adder"), node(PASS, "x", "back")
    with pytest.raises(DeadlockError, match="'adder' has packets left, and waits for stream 'back'"):
        Rig("", node(source([1]), "", "a"), *loop).run()


def test_nodes_in_and_after_a_loop_still_emit_when_they_close():
    def add(cc):
        if not cc.inputs[0].is_empty:
            cc.emit(cc.inputs[0].value + cc.inputs[1].value, timestamp=cc.timestamp + 1)

    adder = scripted(add, open=lambda cc: cc.emit(0, timestamp=0), close=lambda cc: cc.emit(-1, timestamp=9))
    nodes = node(source([1, 2, 3]), "", "a"), node(adder, "a sum", "sum", back_edge=":1")
    rig = Rig("", *nodes, node(PASS, "sum", "x"), watch="x")
    rig.run()
    assert rig.values("x") == [0, 1, 3, 6, -1]


def test_bounds_that_chase_each_other_round_a_loop_can_be_cancelled():
    spinner = scripted(open=lambda cc: cc.outputs[0].set_next_timestamp_bound(0), offset=1)
    rig = Rig("a", node(spinner, "a x", "x", back_edge=":1")).started()
    rig.close_input_stream("a")
    with pytest.raises(TimeoutError):
        rig.wait_until_done(0.05)
    rig.cancel()
    with pytest.raises(GraphCancelledError):
        rig.wait_until_done(PATIENCE)


def test_a_full_poller_holds_the_source_back_and_is_never_grown():
    made = []
    rig = Rig("", node(source(made.append(n) for n in itertools.count()), "", "a"))
    poller = rig.add_output_stream_poller("a", max_queue_size=3)
    with rig.started():
        assert settles_at(lambda: len(made), 3)
        poller.next()
        assert settles_at(lambda: len(made), 4)
    assert len(list(poller)) == 3


def test_a_poller_times_out_and_gives_what_came_before_an_error():
    rig = Rig("a", node(mapping(lambda number: 2 // number), "a", "x"))
    poller = rig.add_output_stream_poller("x")
    rig.start_run()
    with pytest.raises(TimeoutError, match="stream 'x'"):
        poller.next(timeout=0.01)
    rig.add("a", -2, -1, 0)
    assert pairs([poller.next(), poller.next()]) == [(-1, -2), (-2, -1)]
    with pytest.raises(CalculatorError):
        poller.next()


def test_an_observer_can_see_bounds_and_be_waited_for():
    rig, seen = Rig("a", node(PASS, "a", "x")), []
    rig.observe_output_stream("x", lambda _, packet: seen.append(packet), observe_timestamp_bounds=True)
    with rig.started():
        rig.add("a", 1)
        rig.wait_for_observed_output(PATIENCE)
        rig.set_input_stream_timestamp_bound("a", 8)
        rig.wait_for_observed_output(PATIENCE)
        assert seen == [Packet(1, 1), Packet.empty(7)]
    with pytest.raises(GraphError, match="run has ended"):
        rig.wait_for_observed_output()


def test_an_observer_may_feed_its_own_graph_but_not_wait_for_it():
    rig = Rig("a", node(PASS, "a", "x"), watch="x", max_queue_size=1)
    rig.observe_output_stream(
        "x", lambda _, packet: rig.add("a", packet.value + 1) if packet.value < 9 else rig.wait_until_idle()
    )
    with pytest.raises(CalculatorError, match="cannot wait for the graph to be idle"), rig.started():
        rig.step("a", 0)
    assert rig.values("x") == list(range(10))


def test_stop_in_any_node_ends_the_sources_and_what_is_queued_drains():
    sink, calls = recorder()
    stopper = scripted(lambda cc: cc.stop() if cc.timestamp == 5 else None)
    Rig("", node(source(itertools.count()), "", "a"), node(stopper, "a"), node(sink, "a")).run()
    assert [timestamp for timestamp, _ in calls] == list(range(max(6, len(calls))))


def test_headers_and_side_packets_reach_open_and_an_optional_one_may_be_absent():
    found = []
    ports = {"GAIN": int, "BIAS": PortSpec(optional=True)}
    reader = scripted(open=lambda cc: found.extend([cc.input_headers, cc.side_inputs]), side_inputs=ports)
    rig = Rig(
        "a",
        node(scripted(open=lambda cc: cc.set_header("30 fps")), "a", "b"),
        node(PASS, "b", "c"),
        node(reader, "c", input_side_packet=["GAIN:gain", "BIAS:bias"]),
    )
    with pytest.raises(UsageError, match="needs the side packet 'gain'"):
        rig.started()
    with pytest.raises(UsageError, match="did you mean 'gain'"):
        rig.started(gian=2)
    rig.started(gain=Packet(2)).close()
    assert found == [{0: "30 fps"}, {"GAIN": 2}]


def test_a_node_lives_wholly_on_its_executor_and_a_supplied_one_stays_up():
    threads = set()

    def note(cc):
        threads.add(threading.current_thread().name)

    placed = node(scripted(note, open=note, close=note), "a", executor="gl")
    rig = Rig("a", placed, executor=[{"name": "gl"}])
    with ThreadPoolExecutor(1, "mine") as pool:
        rig.set_executor("gl", pool)
        with rig.started():
            rig.add("a", *range(300))
        assert (threads, pool.submit(abs, -1).result()) == ({"mine_0"}, 1)
    with pytest.raises(GraphError, match="executor 'gl' takes no more work"):
        rig.started().close()


def busy_rig(opened, closed):
    step = scripted(
        lambda cc: cc.emit(0), open=lambda cc: opened.append(1), close=lambda cc: closed.append(1), offset=0
    )
    nodes = node(step, "a", "b"), node(step, "b", "c", max_in_flight=3), node(step, "a c", "x")
    return Rig("a", *nodes, watch="x", max_queue_size=2)


@pytest.mark.parametrize("seed", range(40))
def test_cancel_at_any_moment_wakes_everyone_and_closes_what_opened(seed):
    opened, closed = [], []
    rig = busy_rig(opened, closed)
    poller = rig.add_output_stream_poller("x", max_queue_size=2)
    rig.start_run()
    with ThreadPoolExecutor(3) as pool:
        feeding = pool.submit(lambda: [rig.add("a", n) for n in itertools.count()])
        waiting = pool.submit(rig.wait_until_done)
        for _ in range(seed):
            poller.next(PATIENCE)
        polling = pool.submit(list, poller)
        rig.cancel()
        assert {type(each.exception(PATIENCE)) for each in (feeding, waiting, polling)} == {
            GraphCancelledError
        }
    assert len(opened) == len(closed)


def test_ctrl_c_on_entering_any_function_ends_the_run_cleanly():
    """Python raises KeyboardInterrupt as a function starts or a call returns. This tries the first kind."""
    for moment in range(0, 400, 2):
        opened, closed, countdown = [], [], itertools.count(moment, -1)
        rig = busy_rig(opened, closed)

        def interrupt(frame, event, argument, countdown=countdown):
            if "reelgraph" in frame.f_code.co_filename and next(countdown) == 0:
                raise KeyboardInterrupt

        usual = sys.gettrace()
        with pytest.raises(KeyboardInterrupt), rig.started():
            sys.settrace(interrupt)
            try:
                rig.add("a", *range(400))
            finally:
                sys.settrace(usual)
        assert len(opened) == len(closed)


def test_a_real_ctrl_c_at_a_random_moment_comes_out_as_itself_and_the_graph_runs_again():
    opened, closed, rng = [], [], random.Random(0)
    rig = busy_rig(opened, closed)
    for _ in range(40):
        timer = threading.Timer(rng.random() / 200, signal.raise_signal, [signal.SIGINT])
        with pytest.raises(KeyboardInterrupt), rig.started():
            timer.start()
            for timestamp in itertools.count():
                rig.add("a", timestamp)
        timer.join()
        assert len(opened) == len(closed)


def test_a_run_that_fails_unattended_still_ends_its_threads():
    rig = Rig("a", node(scripted(open=lambda cc: 1 / 0), "a")).started()
    assert eventually(rig.has_error)


def test_values_are_freed_once_used_and_none_outlives_a_cancelled_run():
    class Frame:
        pass

    alive = weakref.WeakSet()

    def feed(stream, timestamp):
        alive.add(frame := Frame())
        rig.step(stream, timestamp, value=frame)

    rig = Rig("a b c", node(PASS, "a", "x", max_in_flight=2), node(PASS, "x", "y"), node(scripted(), "b c"))
    rig.start_run()
    feed("a", 0)
    assert not alive
    feed("b", 0)
    assert len(alive) == 1
    rig.cancel()
    with suppress(GraphCancelledError):
        rig.wait_until_done(PATIENCE)
    assert not alive


def test_memory_is_flat_over_a_long_run_and_over_many_runs():
    def held():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    rig = Rig(
        "a",
        node("FlowLimiterCalculator", "a a FINISHED:x", "b c", back_edge="FINISHED"),
        node("PreviousLoopbackCalculator", "MAIN:b LOOP:x", "PREV_LOOP:previous", back_edge="LOOP"),
        node(mapping(lambda *_: 0, offset=0), "c previous", "x", max_in_flight=2),
    )
    tracemalloc.start()
    try:
        with rig.started():
            rig.step("a", *range(200))
            early = held()
            rig.step("a", *range(200, 2200))
            assert held() - early < 10_000
        for _ in range(50):
            rig.started().close()
        assert held() - early < 10_000
    finally:
        tracemalloc.stop()
