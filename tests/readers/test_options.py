import json

import pytest

import reelgraph as rg
from reelgraph.readers.options import ReaderConfig


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "transforms=[scale, flips]",
            r"'reader.transforms.1' names the unknown mapper 'flips'; did you mean 'flip'",
        ),
        ("transforms=[{name: flip, probabilty: 1}]", "did you mean 'reader.transforms.0.probability'"),
        ("transforms=[{name: flip, probability: 2}]", "must be at most 1"),
        ("transforms=[{name: flip, train: true}]", "is the reader's to give"),
        ("transforms=[{probability: 1}]", "'reader.transforms.0.name' is missing"),
        ("transforms=[resize]", "'reader.transforms.0.width' is missing"),
        ("transforms=[{name: random_resized_crop, area: [1, 0.5]}]", "lower end must come first"),
        ("transforms=[{name: multi_scale_crop, scales: []}]", "at least one value"),
        ("transforms=[3]", "must be text or a mapping"),
        ("sampler={name: dense, short: pad}", "'reader.sampler.short' cannot be 'pad'"),
        ("valid.file_list=a", "did you mean 'reader.valid.filelist'"),
        ("valid.train={}", "is the same for all modes"),
        ("test.crop_size=300", "'reader.test.crop_size' is larger than"),
        ("test={snap: true, sampler: dense}", "'reader.test.snap' works only with"),
        ("mean=[124, 116, 104]", "must be at most 1"),
        ("std=[0, 1, 1]", "must be at least"),
        ("train={mixup: 1, mean: null, std: null}", "needs reader.mean"),
        ("train={cutmix: 1, planes: true}", "no pixels"),
        ("train={start: 2, end: 1}", "must come after"),
    ],
)
def test_a_fault_is_found_when_the_config_loads(override, message):
    with pytest.raises(rg.UsageError, match=message):
        rg.load_config("train_tsn", [f"reader.{override}"])


def test_options_beat_the_modes_section_which_beats_the_rest():
    config = ReaderConfig(seed=1, batch_size=1, workers=1, valid={"seed": 2, "batch_size": 2})
    valid = config.for_mode("valid", batch_size=3)
    assert (valid.workers, valid.seed, valid.batch_size, config.for_mode("test").seed) == (1, 2, 3, 1)


@pytest.mark.parametrize(
    ("override", "resumes"),
    [
        ("workers=1", True),
        ("batch_size=2", True),
        ("sampler=dense", False),
        ("end=0.5", False),
        ("transforms=[{name: scale, short_side: 99}, center_crop]", False),
    ],
)
def test_tags_are_resumed_only_under_the_same_sampling(tiny_config, five_videos, tmp_path, override, resumes):
    options = {"config": tiny_config, "output": tmp_path / "tags.jsonl"}
    (row,) = rg.tag(five_videos[0], **options)
    again = rg.tag(five_videos[0], overrides=[f"reader.{override}"], **options)
    if resumes:
        assert json.dumps(list(again)) == json.dumps([row])
    else:
        with pytest.raises(rg.UsageError, match=f"other settings .*{override.partition('=')[0]}"):
            list(again)
