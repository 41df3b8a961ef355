import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import reelgraph as rg
from reelgraph.calculators.gl_images import draw_tags
from tests.gl.kit import group
from tests.media import picture, write_video

__all__ = ["group"]
SOBEL = Path(__file__).parents[2] / "examples/sobel"
TAGS = [{"class_name": "surfing", "probability": 0.6}, {"class_name": "caf\xe9\n", "probability": 0.1}]


def rendered(frames, context=None):
    """Return the frames after the render path. The tags arrive after the first."""
    steps = [("Upload", "a", "b"), ("TagOverlay", ["IMAGE:b", "TAGS:tags"], "c"), ("Download", "c", "d")]
    nodes = [
        {"calculator": f"{name}Calculator", "input_stream": a, "output_stream": b} for name, a, b in steps
    ]
    graph = rg.CalculatorGraph({"input_stream": ["a", "tags"], "node": nodes})
    if context:
        graph.set_executor("default", context)
    results = graph.add_output_stream_poller("d")
    with graph:
        graph.start_run()
        for timestamp, frame in enumerate(frames):
            graph.add_packet_to_input_stream("a", rg.Packet(frame, timestamp))
            graph.wait_until_idle()
            if not timestamp:
                graph.add_packet_to_input_stream("tags", rg.Packet(TAGS, 0))
    return [packet.value for packet in results]


def test_the_overlay_is_the_same_on_both_devices_and_touches_only_its_corner(group):
    frames = [
        picture(i, size) for i, size in enumerate([(161, 120), (161, 120), (161, 120), (33, 500), (3, 2)])
    ]
    on_cpu, on_gl = rendered(frames), rendered(frames, group.context())
    for expected, found in zip(on_cpu, on_gl, strict=True):
        assert np.abs(found.astype(int) - expected).max() <= 1
    assert np.array_equal(on_gl[0], frames[0])
    for found, frame in zip(on_gl[1:3], frames[1:3], strict=True):
        assert np.array_equal(found[60:], frame[60:]) and not np.array_equal(found[:20], frame[:20])


@pytest.mark.parametrize("size", [(320, 240), (1920, 1080), (720, 1280)])
@pytest.mark.parametrize("level", [0, 255])
def test_text_is_large_and_stands_out_from_any_picture(size, level):
    _, found = rendered([np.full((*size[::-1], 3), level, np.uint8)] * 2)
    height, width, _ = draw_tags(TAGS, *size).shape
    red = found[: height // 2, :width, 0]
    assert red.max() >= 240 and np.median(red) <= 64
    assert (red > 160).any(axis=1).sum() >= max(9, min(size) // 40)


def test_long_labels_and_many_tags_stay_inside_the_frame():
    panel = draw_tags([{"class_name": "very " * 500, "probability": float("nan")}] * 400, 320, 240)
    assert panel.shape[0] <= 120 and panel.shape[1] <= 320 and panel[:, -2:, 0].max() == 0


def test_the_sobel_example_finds_opencvs_edges(group, tmp_path):
    source, output = (
        write_video(tmp_path / "in.mp4", 5, size=(97, 65), pix_fmt="yuv444p"),
        tmp_path / "out.mkv",
    )
    options = [f"graph.executor.0.options.api={group.api}", "graph.node.4.options.codec_options.crf=0"]
    arguments = [
        f"--side-packet=video={source}",
        f"--side-packet=output={output}",
        *(f"--set={x}" for x in options),
    ]
    subprocess.run([sys.executable, "-m", "reelgraph", "run", SOBEL / "sobel.yaml", *arguments], check=True)
    with rg.Video(source) as before, rg.Video(output) as after:
        for (_, frame), (_, edges) in zip(before.frames(), after.frames(), strict=True):
            grey = cv2.cvtColor(frame.astype("f4"), cv2.COLOR_RGB2GRAY)
            slopes = [
                cv2.Sobel(grey, -1, *axis, borderType=cv2.BORDER_REPLICATE) for axis in ((1, 0), (0, 1))
            ]
            assert np.abs(edges[..., 1] - np.minimum(np.hypot(*slopes), 255)).max() <= 2
