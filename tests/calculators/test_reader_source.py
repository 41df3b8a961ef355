import itertools

import pytest

import reelgraph as rg
from tests.graph.kit import Rig, config, node, pairs, scripted
from tests.media import write_video
from tests.runtime.watching import eventually, map_threads

SOURCE = node("ReaderSourceCalculator", "", "x", input_side_packet="READER:reader")


def test_each_run_is_one_pass_and_a_packet_keeps_its_timestamp():
    rig = Rig("", SOURCE, watch="x")
    for _ in range(2):
        rig.run({"reader": lambda: ["a", None, rg.Packet("c", 70)]})
        assert rig.seen.pop("x") == [("a", 0), (None, 1), ("c", 70)]


def test_a_run_that_fails_stops_the_workers_of_its_reader():
    before, passes = map_threads(), []
    endless = rg.xmap_readers(abs, itertools.count, 2, 4, order=True)
    with pytest.raises(rg.CalculatorError, match="ZeroDivisionError"):
        # The list keeps the pass alive, so that nothing but the source can close it.
        Rig("", SOURCE, node(scripted(lambda cc: 1 / 0), "x")).run(
            {"reader": lambda: passes.append(endless()) or passes[0]}
        )
    assert eventually(lambda: map_threads() <= before)


def test_items_in_place_of_a_reader_are_refused_before_the_run():
    with pytest.raises(TypeError, match="'reader' must be Callable, not list"):
        Rig("", SOURCE).run({"reader": [1, 2]})


def test_the_configs_own_reader_feeds_a_graph(tmp_path):
    for name in "abc":
        write_video(tmp_path / f"{name}.mp4", 8)
    reader = {"filelist": str(tmp_path), "num_frames": 2, "batch_size": 2, "workers": 1}
    graph_config = config("", node("DataReaderSourceCalculator", "", "x"))
    graph = rg.CalculatorGraph(graph_config, cfg=rg.load_config({"reader": reader}))
    poller = graph.add_output_stream_poller("x")
    graph.run()
    assert [(len(batch), timestamp) for batch, timestamp in pairs(poller)] == [(2, 0), (1, 1)]
    with pytest.raises(rg.CalculatorError, match="cfg="):
        rg.CalculatorGraph(graph_config).run()
