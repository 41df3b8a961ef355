import threading

from tests.graph.kit import PATIENCE, Rig, node, scripted


def limiter(inputs="a", outputs="x", **options):
    wired = node("FlowLimiterCalculator", f"{inputs} FINISHED:done", outputs, options=options)
    return Rig(f"{inputs} done", wired, watch=outputs, input_stream_handler="Default").started()


def test_finished_retires_every_frame_up_to_its_timestamp_by_a_packet_or_a_bound():
    with limiter(max_in_flight=2) as rig:
        rig.step("a", 0, 1, 2)
        rig.step("done", 1)
        rig.step("a", 3, 4, 5)
        rig.step_bound("done", 4)
        rig.step("a", 6, 7)
        assert rig.times("x") == [0, 1, 3, 4, 6]


def test_a_frame_that_never_finishes_is_given_up_after_the_timeout():
    with limiter(in_flight_timeout=10) as rig:
        rig.step("a", 0, 10, 11, 12)
        assert rig.times("x") == [0, 11]


def test_further_inputs_share_the_fate_of_their_frames_whenever_they_come():
    with limiter("a b", "x y") as rig:
        rig.step("b", 0, 10)
        rig.step("a", 0, 10)
        rig.step("done", 0)
        rig.step("a", 20, 30)
        rig.step("b", 20, 30)
        assert rig.times("x") == rig.times("y") == [0, 20]


def test_in_a_loop_a_slow_node_gets_the_newest_frame_and_the_run_ends():
    may_go_on, entered = threading.Event(), threading.Event()
    slow = scripted(lambda cc: (may_go_on.wait(PATIENCE), cc.emit(0)))
    options = {"max_in_queue": 1}
    wired = node(
        "FlowLimiterCalculator", "a FINISHED:x", "b ALLOW:allow", back_edge="FINISHED", options=options
    )
    rig = Rig("a", wired, node(slow, "b", "x"), watch="x")
    rig.observe_output_stream("allow", lambda _, packet: packet.timestamp == 48 and entered.set())
    with rig.started():
        rig.add("a", *range(50))
        assert entered.wait(PATIENCE)
        may_go_on.set()
    assert rig.times("x") == [0, 49]
