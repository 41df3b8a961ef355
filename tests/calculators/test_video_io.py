import av
import numpy as np
import pytest

from reelgraph.graph import CalculatorError, GraphCancelledError
from tests.graph.kit import PATIENCE, Rig, mapping, node
from tests.media import numbers_of, picture, write_video

UNEVEN = [0, 33_000, 67_000, 200_000, 233_000, 1_000_000, 1_040_000]


def read(path, **options):
    rig = Rig("", node("VideoSourceCalculator", "", "x", options={"path": str(path), **options}), watch="x")
    rig.run()
    return rig


def writer(path, stream="a", **options):
    return node("VideoWriterCalculator", stream, options={"path": str(path), **options})


def write(path, frames, timestamps=UNEVEN, **options):
    with Rig("a", writer(path, **options)).started() as rig:
        for pixels, timestamp in zip(frames, timestamps, strict=False):
            rig.add("a", timestamp, value=pixels)
    return path


def decoded(path):
    """Return the times and pixels by PyAV alone, so that the writer is not judged by our own reader."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
    return [each.time - frames[0].time for each in frames], [
        each.to_ndarray(format="rgb24") for each in frames
    ]


def test_source_emits_every_frame_at_its_own_time(tmp_path):
    ticks = [0, 1, 2, 10, 11, 40]
    rig = read(write_video(tmp_path / "a.mp4", ticks=ticks, rate=25))
    assert rig.times("x") == [40_000 * tick for tick in ticks]
    assert numbers_of(rig.values("x")) == [0, 1, 2, 3, 4, 5]


def test_source_scales_crops_and_takes_its_path_from_a_side_packet(tmp_path):
    options = {"short_side": 24, "crop_size": 20}
    rig = Rig(
        "", node("VideoSourceCalculator", "", "x", input_side_packet="PATH:path", options=options), watch="x"
    )
    rig.run({"path": write_video(tmp_path / "a.mkv", 3)})
    assert [each.shape for each in rig.values("x")] == [(20, 20, 3)] * 3


@pytest.mark.parametrize("content", [None, b"", b"not a video"])
def test_source_names_a_file_that_it_cannot_read(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(CalculatorError, match=r"failed in open.*bad\.mp4"):
        read(tmp_path / "bad.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.webm", "new folder/rtp:é 1%d.m4v"])
@pytest.mark.parametrize("size", [(64, 48), (63, 47)])
def test_writer_keeps_the_frames_their_size_and_their_times(tmp_path, name, size):
    late_start = [timestamp + 5_000_000 for timestamp in UNEVEN]
    seconds, frames = decoded(write(tmp_path / name, (picture(n, size) for n in range(7)), late_start))
    assert numbers_of(frames) == list(range(7))
    assert frames[0].shape == (size[1], size[0], 3)
    assert seconds == pytest.approx([timestamp / 1e6 for timestamp in UNEVEN], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", None), ("a.webm", None), ("a.avi", "mjpeg"), ("a.avi", "mpeg4"), ("a.mkv", "ffv1")],
)
def test_colours_survive_the_round_trip(tmp_path, name, codec):
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255), (200, 120, 40)]
    frames = [np.full((48, 64, 3), colour, np.uint8) for colour in colours]
    path = write(tmp_path / name, frames, codec=codec, fps=25)
    for found in (read(path).values("x"), decoded(path)[1]):
        assert np.abs(np.array(found, int) - frames).max() <= 6


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_fps_spaces_numbered_frames_evenly(tmp_path, name):
    path = write(tmp_path / name, map(picture, range(30)), range(30), fps=30000 / 1001)
    assert read(path).times("x") == pytest.approx([n * 1001e6 / 30000 for n in range(30)], abs=1)


def test_one_frame_is_a_video(tmp_path):
    assert numbers_of(decoded(write(tmp_path / "a.mp4", [picture(9)]))[1]) == [9]


def test_a_graph_copies_a_video_at_another_rate(tmp_path):
    Rig(
        "",
        node("VideoSourceCalculator", "", "all", options={"path": str(write_video(tmp_path / "a.mp4", 58))}),
        node("PacketResamplerCalculator", "DATA:all", "DATA:some", options={"frame_rate": 10}),
        writer(tmp_path / "b.mp4", "some", codec_options={"crf": 18}),
    ).run()
    seconds, frames = decoded(tmp_path / "b.mp4")
    assert numbers_of(frames) == list(range(0, 58, 3))
    assert seconds == pytest.approx([n / 10 for n in range(20)])


@pytest.mark.parametrize(
    ("name", "frames", "options", "message"),
    [
        ("a.gif", [picture(0)], {}, r"must end in one of \.mp4"),
        ("a.avi", [picture(0)], {}, "give the option fps"),
        ("a.mp4", [picture(0)] * 3, {"timestamps": range(3)}, "too close to be microseconds"),
        ("a.mp4", [picture(0)], {"codec": "aac"}, "'aac' is not a video codec"),
        ("a.webm", [picture(0)], {"codec": "h264"}, "'h264' is not a video codec that"),
        ("a.mp4", [picture(0), picture(1) / 255], {}, "must be uint8"),
        ("a.mp4", [], {}, "no frame reached"),
    ],
)
def test_writer_says_what_is_wrong_and_leaves_nothing(tmp_path, name, frames, options, message):
    with pytest.raises(CalculatorError, match=message):
        write(tmp_path / name, frames, **options)
    assert not list(tmp_path.iterdir())


def test_an_existing_file_is_replaced_only_when_asked_and_only_by_a_whole_video(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"precious")
    with pytest.raises(CalculatorError, match="overwrite: true"):
        write(path, [picture(0)])
    failing = mapping(lambda number: picture(10 // number), offset=0)
    rig = Rig("a", node(failing, "a", "b"), writer(path, "b", overwrite=True, fps=25))
    with pytest.raises(CalculatorError, match="ZeroDivisionError"), rig.started():
        rig.step("a", -2, -1, 0)
    rig.started().step("a", 1, 2)
    rig.cancel()
    with pytest.raises(GraphCancelledError):
        rig.wait_until_done(PATIENCE)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"precious"]
    assert numbers_of(decoded(write(path, [picture(5)], overwrite=True))[1]) == [5]
