import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.gl.kit import open_group

EXAMPLES = Path(__file__).parents[1] / "examples"


def output_of(example):
    return subprocess.run(
        [sys.executable, EXAMPLES / example], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("paddle"), reason="needs reelgraph[paddle]")
def test_the_paddle_model_learns():
    assert int(re.search(r"held-out accuracy: (\d+)% of 100 clips", output_of("train_paddle.py"))[1]) > 90


def test_shaders_give_the_augmented_batches_that_the_cpu_gives():
    open_group().close()
    levels = re.findall(r"float32 \(2, 8, 224, 224, 3\), (\S+) levels", output_of("augment_gl.py"))
    assert len(levels) == 2 and max(map(float, levels)) < 0.6
