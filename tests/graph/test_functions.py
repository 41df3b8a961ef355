import pytest

from reelgraph.graph import CalculatorError, Packet, register_calculator
from reelgraph.runtime.errors import UsageError
from tests.graph.kit import PASS, Rig, node


@register_calculator
def ScaleBy(number: float, *, factor: float = 2.0) -> float:
    return number * factor


@register_calculator("KeepOdd")
def keep_odd(number: int) -> int | None:
    return number if number % 2 else None


@register_calculator
def Divide(top: int, bottom: int = 10) -> tuple[int, int]:
    return divmod(top, bottom) if bottom else "neither"


@register_calculator
def StampOf(packet: Packet):
    return packet.timestamp or None


def test_a_function_stays_a_function_and_its_keywords_are_options():
    with Rig("a", node("ScaleBy", "a", "x", options={"factor": 10}), watch="x").started() as rig:
        rig.add("a", 1, 2)
    assert (rig.seen["x"], ScaleBy(4)) == ([(10, 1), (20, 2)], 8)


def test_none_emits_nothing_where_the_annotation_allows_it_and_nobody_waits():
    with Rig("a", node("KeepOdd", "a", "b"), node(PASS, "a b", "x y"), watch="x y").started() as rig:
        rig.step("a", 1, 2)
        assert (rig.times("x"), rig.times("y")) == ([1, 2], [1])


def test_an_unannotated_none_is_a_value_and_a_packet_parameter_gets_the_packet():
    with Rig("a", node("StampOf", "a", "x"), watch="x").started() as rig:
        rig.add("a", 0, 7, value="anything")
    assert rig.values("x") == [None, 7]


@pytest.mark.parametrize("inputs", ["a b", "BOTTOM:b TOP:a", "a BOTTOM:b"])
def test_inputs_connect_by_position_or_name_and_a_default_fills_a_gap(inputs):
    with Rig("a b", node("Divide", inputs, "x y"), watch="x y").started() as rig:
        rig.add("a", 1, 2, value=47)
        rig.add("b", 2, 3, value=5)
    assert (rig.seen["x"], rig.seen["y"]) == ([(4, 1), (9, 2)], [(7, 1), (2, 2)])


def test_a_result_that_breaks_its_annotation_fails_at_the_function():
    rig = Rig("a b", node("Divide", "a b", "x y"))
    with pytest.raises(CalculatorError, match=r"'Divide'.*tuple of 2, but returned 'neither'"), rig.started():
        rig.add("a", 0)
        rig.add("b", 0)


@pytest.mark.parametrize(
    ("wired", "message"),
    [
        (node("ScaleBy", "a", "x", options={"facter": 1}), "did you mean 'node.0.options.factor'"),
        (node("ScaleBy", "a", "x", options={"factor": "big"}), "must be a number"),
        (node("Divide", "TPO:a", "x y"), "did you mean 'TOP'"),
        (node("Divide", "BOTTOM:a", "x y"), "lacks port 'TOP'"),
        (node("ScaleBy", "", "x"), "connect one of its inputs"),
    ],
)
def test_the_signature_is_checked_before_the_run(wired, message):
    with pytest.raises(UsageError, match=message):
        Rig("a", wired)


@pytest.mark.parametrize("unfit", [lambda: 1, lambda *all: 1, lambda one: (yield), dict])
def test_what_cannot_be_a_calculator_is_refused(unfit):
    with pytest.raises(UsageError, match="Calculator"):
        register_calculator(unfit)
