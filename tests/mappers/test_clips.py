import pytest

from reelgraph import VideoError, load_clip, load_windows
from tests.media import numbers_of, write_video


@pytest.fixture(scope="module", params=["mp4", "h264"], ids=["indexed", "raw"])
def video(request, tmp_path_factory):
    """Four seconds at 25 frames a second, with a keyframe every 12."""
    path = tmp_path_factory.mktemp("clips") / f"a.{request.param}"
    return write_video(path, 100, rate=25, options={"sc_threshold": 0})


def test_a_clip_has_the_middle_frame_of_each_segment(video):
    clip = load_clip(video, 4, short_side=24)
    assert clip.indices == numbers_of(clip.pixels) == [12, 37, 62, 87]
    assert clip.seconds == pytest.approx([0.48, 1.48, 2.48, 3.48])
    assert (clip.pixels.shape, clip.pixels.dtype, clip.warnings) == ((4, 24, 32, 3), "uint8", ())


def test_a_short_video_repeats_frames(tmp_path):
    clip = load_clip(write_video(tmp_path / "a.mp4", 2), 4)
    assert clip.indices == numbers_of(clip.pixels) == [0, 0, 1, 1]


def test_snap_takes_the_keyframe_nearest_each_middle(tmp_path):
    clip = load_clip(write_video(tmp_path / "a.mp4", 100, options={"sc_threshold": 0}), 4, snap=True)
    assert clip.indices == numbers_of(clip.pixels) == [12, 36, 60, 84]


def test_a_seed_repeats_its_random_frames(video):
    first, again, other = (load_clip(video, 4, seed=seed) for seed in [(1, 2), (1, 2), (1, 3)])
    assert numbers_of(first.pixels) == first.indices == again.indices != other.indices
    assert [index // 25 for index in first.indices] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [(1, 3, [37, 62]), (2, None, [62, 87]), (None, 2, [12, 37]), (2, 99, [62, 87]), (1.01, 1.02, [25, 25])],
)
def test_a_range_is_sampled_alone(video, start, end, expected):
    clip = load_clip(video, 2, start=start, end=end)
    assert clip.indices == numbers_of(clip.pixels) == expected


def test_a_range_past_the_end_is_an_error(video):
    with pytest.raises(VideoError, match=r"starts at 4\.5 s, but the video ends at 4 s"):
        load_clip(video, start=4.5)


@pytest.mark.parametrize(
    "options",
    [{"num_frames": n} for n in (0, 2.5, 10**9)]
    + [{"start": -1}, {"start": 2, "end": 2}, {"end": float("nan")}],
)
def test_bad_options_are_refused_before_the_file_is_opened(options):
    with pytest.raises(ValueError, match="must"):
        load_clip("absent.mp4", **options)
    with pytest.raises(ValueError, match="must"):
        next(load_windows("absent.mp4", window=1, **options))


@pytest.mark.parametrize("snap", [False, True])
@pytest.mark.parametrize(
    ("window", "stride", "count"), [(1, None, 4), (1.2, None, 3), (2, 0.5, 5), (0.4, 1, 4)]
)
def test_each_window_is_the_clip_of_its_range(video, window, stride, count, snap):
    windows = list(load_windows(video, 4, window=window, stride=stride, snap=snap))
    assert len(windows) == count
    for found in windows:
        alone = load_clip(video, 4, start=found.start, end=found.end, snap=snap)
        assert numbers_of(found.clip.pixels) == found.clip.indices == alone.indices
        assert found.clip.seconds == alone.seconds
