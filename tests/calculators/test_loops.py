from tests.graph.kit import PASS, Rig, mapping, node, scripted

BEGIN = node("BeginLoopCalculator", "ITERABLE:a CLONE:b", "ITEM:item CLONE:beside BATCH_END:end")
END = node("EndLoopCalculator", "ITEM:result BATCH_END:end", "ITERABLE:x")


def test_a_clone_is_repeated_beside_every_item():
    body = node(mapping(lambda item, factor: item * factor, offset=0), "item beside", "result")
    with Rig("a b", BEGIN, body, END, watch="x").started() as rig:
        rig.add("a", 10, 20, value=(1, 2, 3))
        rig.add("b", 10, 20)
    assert rig.seen["x"] == [([10, 20, 30], 10), ([20, 40, 60], 20)]


def test_nobody_waits_for_a_collection_that_is_absent_empty_or_filtered_away():
    body = node(scripted(offset=0), "item", "result")
    with Rig("a b", BEGIN, body, END, node(PASS, "b x", "y z"), watch="y z").started() as rig:
        rig.add("a", 1, value=[])
        rig.add("a", 2, value=["dropped"])
        rig.step_bound("a", 4)
        rig.step("b", 1, 2, 3)
        assert (rig.times("y"), rig.times("z")) == ([1, 2, 3], [])


def test_previous_loopback_gives_nothing_after_a_timestamp_that_the_loop_skipped():
    loopback = node("PreviousLoopbackCalculator", "MAIN:a LOOP:b", "PREV_LOOP:x")
    with Rig("a b", loopback, watch="x").started() as rig:
        rig.add("a", 1, 2, 3, 4)
        rig.add("b", 1, 3, 4)
    assert rig.seen["x"] == [(1, 2), (3, 4)]
