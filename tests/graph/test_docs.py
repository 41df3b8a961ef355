import re
from pathlib import Path

import yaml

import reelgraph as rg
from tests.graph.kit import Rig, node
from tests.media import write_video

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_graph_pages_code_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("graph.md", "python")), {"__name__": "graph_page"})
    assert "Bottleneck: Scale" in capsys.readouterr().out
    total = node("RunningTotal", "NUMBER:a", "TOTAL:b")
    with Rig("a", total, node("Scale", "b", "x", policy="Newest"), watch="x").started() as rig:
        rig.step("a", 1, 2, 3)
    assert rig.values("x") == [2, 6, 12]


def test_the_calculator_pages_graph_copies_a_video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "in.mp4", 13)
    rg.CalculatorGraph(yaml.safe_load(blocks("calculators.md", "yaml")[0])).run()
    with rg.Video("out.mp4") as video:
        assert (len(video), video.frames_at([0]).shape) == (5, (1, 240, 320, 3))
