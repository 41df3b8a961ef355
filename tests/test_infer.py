"""tools/infer.py on models that Paddle exported, against the recipes in tests/paddle_kit.py."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests import paddle_kit as kit

pytestmark = [kit.needs_paddle, pytest.mark.slow]

SMALL = {"short_size": 40, "target_size": 32}
HELPERS = {
    "ppTSM": (kit.pptsm, {"num_seg": 8, **SMALL}, ["logits", [8, 3, 32, 32]]),
    "ppTSM_v2": (kit.pptsm, {"num_seg": 16, **SMALL}, ["logits", [16, 3, 32, 32]]),
    "ppTSN": (kit.pptsn, {"num_seg": 25, **SMALL}, ["logits", [250, 3, 32, 32]]),
    "TimeSformer": (
        kit.timesformer,
        {"num_seg": 3, "short_size": 32, "target_size": 32},
        ["logits", [3, 9, 32, 32]],
    ),
    "SlowFast": (kit.slowfast, {"target_size": 32}, ["probabilities", [3, 4, 32, 32], [3, 32, 32, 32]]),
    "VideoSwin": (kit.videoswin, {"num_seg": 2, "seg_len": 8, **SMALL}, ["probabilities", [3, 16, 32, 32]]),
}
STAGES = {
    "tsn": ["probabilities", [7, 6, 32, 32]],
    "extractor": ["frames", [None, 3, 32, 32]],
    "whole_extractor": ["frames", [40, 3, 32, 32]],
    "lstm": ["lstm", [None, 12]],
    "lstm_logits": ["lstm_logits", [None, 12]],
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    kinds = [(130, (96, 54), 30), (70, (48, 90), 25), (5, (60, 60), 30), (99, (66, 40), 60)]
    return [kit.textured_video(folder / f"{number}.mp4", *kind) for number, kind in enumerate(kinds)]


@pytest.fixture(scope="module")
def filelist(videos, tmp_path_factory):
    path = tmp_path_factory.mktemp("list") / "infer.list"
    path.write_text("\n".join(videos))
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    kit.export(folder, {name: helper[2] for name, helper in HELPERS.items()} | STAGES)
    return folder


def paddlevideo_config(tmp_path, name):
    inference = {"name": f"{name.removesuffix('_v2')}_Inference_helper", **HELPERS[name][1]}
    return kit.save(tmp_path / "config.yaml", {"MODEL": {}, "INFERENCE": inference, "model_name": name})


@pytest.mark.parametrize("name", HELPERS)
def test_paddlevideo_helper_gives_its_recipes_probabilities(name, models, videos, tmp_path):
    recipe, options, (kind, *_) = HELPERS[name]
    status, rows, said = kit.tool(
        "infer.py",
        *("-c", paddlevideo_config(tmp_path, name), "-i", videos[0].rpartition("/")[0], "-b", 3),
        *("--model_file", models / f"{name}.json", "--params_file", models / f"{name}.pdiparams"),
        *("--use_gpu=False", "--use_tensorrt=False", "-o", "INFERENCE.top_k=6"),
    )
    assert status == 0, said
    answers = kit.run_eagerly(models, [(name, recipe(video, **options)) for video in videos])
    expected = [kit.softmax(each) if kind == "logits" else each for each in answers]
    # TimeSformer scales floats, and we round the scaled pixels to bytes.
    tolerance = 5e-3 if name == "TimeSformer" else 1e-4
    np.testing.assert_allclose(list(map(kit.probabilities, rows)), expected, atol=tolerance)


def test_a_model_in_the_older_format_runs_too(videos, tmp_path):
    kit.export(tmp_path, {"old": HELPERS["SlowFast"][2]}, legacy=True)
    config = paddlevideo_config(tmp_path, "SlowFast")
    flags = [
        "--model_file",
        tmp_path / "old.pdmodel",
        "--top-k",
        6,
        "--enable_mkldnn=False",
        "--cpu_threads=1",
    ]
    status, rows, said = kit.tool("infer.py", "--config", config, "--input_file", videos[0], *flags)
    assert status == 0, said
    (expected,) = kit.run_eagerly(tmp_path, [("old", kit.slowfast(videos[0], target_size=32))])
    np.testing.assert_allclose(kit.probabilities(rows[0]), expected, atol=1e-5)


def test_videotag_tsn_takes_segments_of_several_frames_as_channels(models, videos, filelist, tmp_path):
    config = kit.save(tmp_path / "tsn.yaml", kit.videotag_config(filelist, seglen=2))
    status, rows, said = kit.tool(
        "infer.py", "--model_name=TSN", "--config", config, "--weights", models / "tsn"
    )
    assert status == 0, said
    expected = kit.run_eagerly(models, [("tsn", [kit.videotag(video, length=2)]) for video in videos])
    np.testing.assert_allclose(list(map(kit.probabilities, rows)), expected, atol=1e-5)


@pytest.fixture(scope="module")
def two_stage_answers(models, videos):
    features = kit.run_eagerly(models, [("extractor", [kit.videotag(video, 40)]) for video in videos])
    return features, kit.run_eagerly(models, [("lstm", [each]) for each in features])


@pytest.mark.parametrize("extractor, predictor", [("extractor", "lstm"), ("whole_extractor", "lstm_logits")])
def test_two_stages_give_the_recipes_probabilities(
    extractor, predictor, models, filelist, two_stage_answers, tmp_path
):
    (tmp_path / "labels.txt").write_text("\n".join("甲乙丙丁戊己庚辛甲"), encoding="utf-8")
    status, rows, said = kit.tool(
        "infer.py",
        *("--extractor_config", kit.save(tmp_path / "tsn.yaml", kit.videotag_config(segments=40))),
        *("--predictor_config", kit.save(tmp_path / "lstm.yaml", kit.lstm_config())),
        *("--extractor_weights", models / extractor, "--predictor_weights", models / predictor),
        *("--extractor_name", "TSN", "--pname", "AttentionLSTM", "--use_gpu", "True"),
        *("--filelist", filelist, "--label_file", tmp_path / "labels.txt", "--save_dir", tmp_path / "out"),
    )
    assert status == 0, said
    expected = two_stage_answers[1]
    assert np.ptp(expected, axis=0).max() > 0.05
    np.testing.assert_allclose(list(map(kit.probabilities, rows)), expected, atol=1e-5)
    name, *tags = json.loads((tmp_path / "out/result1.json").read_text(encoding="utf-8"))
    assert name == "1.mp4" and tags == rows[1]["tags"]
    assert tags[0]["class_name"] == "甲乙丙丁戊己庚辛甲"[np.argmax(expected[1])]


def test_the_stages_apart_give_the_same_as_together(models, filelist, two_stage_answers, tmp_path):
    config, out = kit.save(tmp_path / "tsn.yaml", kit.videotag_config(segments=40)), tmp_path / "features"
    flags = ["--config", config, "--weights", models / "extractor", "--filelist", filelist, "--save_dir", out]
    status, _, said = kit.tool("tsn_extractor.py", *flags)
    assert status == 0, said
    saved = [np.load(out / name) for name in (out / "features.list").read_text().split()]
    np.testing.assert_allclose(saved, two_stage_answers[0], atol=1e-4)
    config = kit.save(tmp_path / "lstm.yaml", kit.lstm_config(out / "features.list"))
    status, rows, said = kit.tool("infer.py", "--config", config, "--weights", models / "lstm")
    assert status == 0, said
    np.testing.assert_allclose(list(map(kit.probabilities, rows)), two_stage_answers[1], atol=1e-5)


def test_mismatches_are_explained_before_any_row(models, videos, tmp_path):
    flags = ["-c", paddlevideo_config(tmp_path, "ppTSM"), "-i", videos[0], "--model_file"]
    status, rows, said = kit.tool("infer.py", *flags, models / "ppTSM_v2.json")
    assert (status, rows) == (
        2,
        [],
    ) and "is [any, 16, 3, 32, 32], but the config makes [any, 8, 3, 32, 32]" in said
    status, rows, said = kit.tool("infer.py", *flags, models / "ppTSM.json", "--labels", "a,b")
    assert (status, rows) == (2, []) and "gives 6 scores, but there are 2 labels" in said
    (tmp_path / "cut.json").write_bytes((models / "ppTSM.json").read_bytes()[:200])
    status, rows, said = kit.tool(
        "infer.py", *flags, tmp_path / "cut.json", "--params_file", models / "ppTSM.pdiparams"
    )
    assert (status, rows) == (2, []) and "cannot be loaded by Paddle" in said and "Traceback" not in said


def test_paddle_runs_outside_the_job_so_that_it_cannot_hold_the_jobs_gil(models, videos, tmp_path):
    config = kit.save(tmp_path / "tsn.yaml", kit.videotag_config(seglen=2))
    script = f"""
import sys, reelgraph as rg
(row,) = rg.tag({videos[0]!r}, config={config!r}, overrides={[f"model.file={models / 'tsn'}"]!r})
assert row["tags"] and "paddle" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
