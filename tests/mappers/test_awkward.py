"""The kinds of file that users report trouble with in other loaders, as the ffmpeg program writes them."""

import numpy as np
import pytest

from reelgraph import Video, VideoError, load_clip
from tests.mappers.kinds import x264
from tests.mappers.plain import assert_reads_match, plain_decode
from tests.media import ffmpeg, needs_ffmpeg, numbers_of, picture, write_video

pytestmark = needs_ffmpeg


@pytest.fixture
def base(tmp_path):
    return x264(muxer_options={"movflags": "faststart"})(tmp_path / "base.mp4")


@pytest.fixture(autouse=True)
def quiet_terminal(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def test_files_with_no_picture_name_the_cause(base, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.mp4")
    ffmpeg("-i", base, "-frames:v", 1, "-update", 1, tmp_path / "cover.jpg")
    cover = [
        "-i",
        tmp_path / "cover.jpg",
        "-map",
        0,
        "-map",
        1,
        "-c",
        "copy",
        "-disposition:v",
        "attached_pic",
    ]
    ffmpeg("-i", tmp_path / "sound.mp4", *cover, tmp_path / "song.m4a")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "no_index.mp4").write_bytes(write_video(tmp_path / "whole.mp4").read_bytes()[:3000])
    (tmp_path / "page.mp4").write_text("<html>404</html>")
    (tmp_path / "notes.txt").write_text("some words\n" * 500)
    causes = {"sound.mp4": "no video stream", "song.m4a": "no video stream", "notes.txt": "video"}
    causes |= {"empty.mp4": "empty", "no_index.mp4": "moov atom", "page.mp4": "not a video"}
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=cause):
            load_clip(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "before", "options", "first"),
    [
        ("edit_list.mp4", ["-ss", 0.7], ["-c", "copy"], 21),
        ("twice_the_count.avi", [], ["-c", "copy"], 0),
        ("raw.h264", [], ["-c", "copy"], 0),
        ("offset.ts", [], ["-c", "copy"], 0),
        ("late_start.mp4", [], ["-c", "copy", "-output_ts_offset", 8], 0),
        ("no_duration.webm", [], ["-c:v", "libvpx", "-deadline", "realtime", "-live", 1], 0),
        ("streamed.avi", [], ["-c:v", "mpeg4", "-seekable", 0], 0),
        ("streamed.mkv", [], ["-c", "copy", "-seekable", 0], 0),
        ("streamed.wmv", [], ["-seekable", 0], 0),
        ("bad_title.avi", [], ["-c:v", "mpeg4", "-metadata", "title=a\udc8cb"], 0),
    ],
)
def test_misleading_headers_change_no_frame_or_time(base, name, before, options, first):
    ffmpeg(*before, "-i", base, *options, path := base.with_name(name))
    assert_reads_match(path, plain_decode(path), rounds=1)
    with Video(path) as video:
        assert numbers_of(video.frames_at(range(len(video)))) == list(range(first, 60))
        assert video.times() == pytest.approx(np.arange(61 - first) / 30, abs=2e-3)
        assert video.warnings == ()


def test_the_best_stream_is_the_default_and_others_can_be_chosen(base, tmp_path):
    other = write_video(tmp_path / "other.mp4", 25, size=(96, 64), first=100)
    ffmpeg("-i", base, "-frames:v", 1, "-s", "640x480", "-update", 1, tmp_path / "cover.png")
    inputs = ["-i", other, "-i", base, "-i", tmp_path / "cover.png", "-map", 0, "-map", 1, "-map", 2]
    roles = ["-disposition:0", 0, "-disposition:1", "default", "-disposition:2", "attached_pic"]
    ffmpeg(*inputs, "-c", "copy", *roles, path := tmp_path / "streams.mp4")
    assert [numbers_of(load_clip(path, 1, stream=n).pixels) for n in (None, 0, 1)] == [[30], [112], [30]]
    with pytest.raises(VideoError, match="no video stream 2; the file has 2"):
        Video(path, stream=2)


@pytest.mark.parametrize("ending", ["mp4", "ts", "avi"])
def test_squeezed_pixels_are_corrected_on_request(base, ending):
    ffmpeg("-i", base, "-vf", "setsar=3/2", "-c:v", "libx264", path := base.with_name(f"wide.{ending}"))
    assert [load_clip(path, 1, square_pixels=ask).pixels.shape[2] for ask in (False, True)] == [64, 96]


@pytest.mark.parametrize("pix_fmt", ["yuv444p", "yuv420p"])
def test_odd_sizes_have_true_edges(tmp_path, pix_fmt):
    path = write_video(tmp_path / "odd.mkv", 1, codec="ffv1", size=(67, 45), pix_fmt=pix_fmt)
    error = np.abs(load_clip(path, 1).pixels[0].astype(int) - picture(0, (67, 45)))
    assert max(error[:30, -1].max(), error[-8:, -1].max(), error[-1].max()) <= 16


def test_a_single_frame_repeats(tmp_path):
    assert load_clip(write_video(tmp_path / "a.mp4", 1), 3).indices == [0, 0, 0]
