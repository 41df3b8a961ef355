import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.media import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_calculator_tutorial_works_as_written(tmp_path, tiny_config):
    page = (ROOT / "docs/write-a-calculator.md").read_text()
    for name, code in re.findall(r"as `(\w+\.\w+)`[^\n]*:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code.replace("_BASE_: xclip_k400", f"_BASE_: {tiny_config}"))
    write_video(
        tmp_path / "video.mp4", 60, draw=lambda i, size: np.full((48, 64, 3), 50 + i // 30 * 90, "u1")
    )
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *diagram, row, cut = done.stdout.splitlines()
    row, cut = json.loads(row), json.loads(cut)
    assert "FIELDS" in "".join(diagram) and re.search(r"^motion +1 ", done.stderr, re.MULTILINE)
    assert row["tags"] and row["motion"] == pytest.approx(90 / 3, abs=1) and row["still"] is False
    assert cut == {"stream": "cut", "timestamp": 1_000_000, "value": pytest.approx(90, abs=2)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
