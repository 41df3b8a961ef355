import numpy as np
import pytest

from tests.graph.kit import PASS, Rig, node


def test_pass_through_forwards_tagged_streams_and_side_packets():
    forwarder = node(PASS, "A:a b", "A:x y", input_side_packet="K:key", output_side_packet="K:copy")
    with Rig("a b", forwarder, watch="x y").started(key="secret") as rig:
        rig.add("a", 1)
        rig.add("b", 2)
    assert (rig.times("x"), rig.times("y")) == ([1], [2])
    assert rig.get_output_side_packet("copy").value == "secret"


@pytest.mark.parametrize(
    ("control", "empty_packets_as_allow", "passed"),
    [("ALLOW", False, [0]), ("ALLOW", True, [0, 2]), ("DISALLOW", False, [1]), ("DISALLOW", True, [1, 2])],
)
def test_gate_obeys_its_control_stream(control, empty_packets_as_allow, passed):
    options = {"empty_packets_as_allow": empty_packets_as_allow}
    with Rig(
        "a c", node("GateCalculator", f"a {control}:c", "x", options=options), watch="x"
    ).started() as rig:
        rig.add("a", 0, 1, 2)
        rig.add("c", 0, value=np.True_)
        rig.add("c", 1, value=False)
    assert rig.times("x") == passed


@pytest.mark.parametrize(
    ("settings", "side_packets", "is_open"),
    [
        ({}, {}, False),
        ({"options": {"allow": True}}, {}, True),
        ({"input_side_packet": "ALLOW:on"}, {"on": True}, True),
        ({"input_side_packet": "DISALLOW:off", "options": {"allow": True}}, {"off": True}, False),
    ],
)
def test_gate_is_fixed_by_an_option_or_a_side_packet_and_a_shut_one_ends_its_stream(
    settings, side_packets, is_open
):
    rig = Rig("a", node("GateCalculator", "a", "x", **settings))
    poller = rig.add_output_stream_poller("x")
    with rig.started(**side_packets):
        rig.add("a", 0)
        assert (poller.next() is not None) == is_open


def test_round_robin_deals_packets_in_turn_and_mux_restores_their_order():
    dealt = "OUTPUT:0:p OUTPUT:1:q OUTPUT:2:r SELECT:n"
    nodes = (
        node("RoundRobinDemuxCalculator", "a", dealt),
        node("MuxCalculator", dealt.replace("OUTPUT", "INPUT"), "OUTPUT:x"),
    )
    with Rig("a", *nodes, watch="p q r x").started() as rig:
        rig.add("a", 1, 2, 5, 6, 9)
    assert [rig.values(stream) for stream in "pqrx"] == [[1, 6], [2, 9], [5], [1, 2, 5, 6, 9]]
