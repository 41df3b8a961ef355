import subprocess
import sys

import pytest

from reelgraph.graph import CalculatorGraph, draw
from reelgraph.runtime.errors import UsageError
from tests.graph.kit import PASS, config, node

LOOP = config(
    "frames",
    node("FlowLimiterCalculator", "frames FINISHED:done", "kept", back_edge="FINISHED", name="limit"),
    node("GateCalculator", "kept", "done", input_side_packet="ALLOW:on", executor="gl"),
    executor=[{"name": "gl"}],
    output_stream="done",
)


def test_mermaid_shows_streams_back_edges_side_packets_and_executors():
    assert [line.strip() for line in draw(LOOP).splitlines()] == [
        "flowchart TD",
        'node0["limit<br>FlowLimiterCalculator"]',
        'node1["GateCalculator<br>on gl"]',
        'terminal0(["frames"])',
        'terminal1(["on"])',
        'terminal2(["done"])',
        'terminal0 -->|"frames"| node0',
        'node1 ==>|"FINISHED#58;done"| node0',
        'node0 -->|"kept"| node1',
        'terminal1 -.->|"on"| node1',
        "node1 --> terminal2",
    ]


def test_dot_draws_a_graph_as_it_draws_its_config():
    dot = draw(CalculatorGraph(LOOP), "dot")
    assert dot == draw(LOOP, "dot")
    assert 'node1 -> node0 [label="FINISHED:done", style=bold, constraint=false];' in dot
    assert 'terminal1 -> node1 [label="on", style=dotted];' in dot


def test_names_stay_text():
    odd = config("", node(PASS, name='<b>"x"</b> & \\N'))
    assert '["#60;b#62;#34;x#34;#60;#47;b#62; #38; #92;N<br>' in draw(odd)
    assert r'label="<b>\"x\"</b> &amp; \\N\n' in draw(odd, "dot")


def test_an_unknown_format_gets_the_nearest():
    with pytest.raises(UsageError, match="did you mean 'mermaid'"):
        draw(LOOP, "mermade")


def test_the_package_level_draw_knows_the_library():
    script = f"import reelgraph; print(reelgraph.draw({LOOP!r}), end='')"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == draw(LOOP)
