"""VideoTag's tsn.yaml and attention_lstm.yaml, and their variants."""

from functools import partial
from typing import Any, Literal

from reelgraph.config.checking import ConfigError
from reelgraph.config.paddle.values import Count, Keys, Section, Triple, by_mode


def from_videotag(data: dict[str, Any]) -> Keys:
    config = Section(data)
    model = config.section("MODEL")
    top_k = model.get("topk", Count, 5)
    match (name := model.get("name", str)).upper():
        case "TSN":
            reader = by_mode(partial(_video_keys, config, model))
            return {
                "reader": reader | {"name": "TSN"},
                # Its network sees each segment alone, so an extractor may be given a few at a time.
                "model": {"name": "custom", "layout": "chw", "top_k": top_k},
            }
        case "ATTENTIONLSTM":
            reader = by_mode(partial(_feature_keys, config, model))
            return {
                "reader": reader | {"name": "ATTENTIONLSTM"},
                "model": {"name": "sequence", "top_k": top_k},
            }
    raise ConfigError("MODEL.name", f"is {name!r}, but only VideoTag's TSN and AttentionLSTM are supported")


def _list_keys(model: Section, section: Section) -> Keys:
    return {
        "filelist": section.get("filelist", str, None),
        "batch_size": section.get("batch_size", Count, 1),
        "workers": section.workers("num_reader_threads"),
        "num_classes": model.get("num_classes", Count, None),
        "first_id": 0,
    }


def _video_keys(config: Section, model: Section, mode: str) -> Keys:
    section = config.section(mode.upper())
    if model.values.get("format") == "pkl":
        raise ConfigError(
            "MODEL.format", "is pkl, and pickles are never loaded; list the videos or their frames"
        )
    if section.get("use_dali", bool, False):
        raise ConfigError(f"{section.key}.use_dali", "is not supported; leave it out")
    is_folder = model.get("format", Literal["video", "mp4", "frames"], "video") == "frames"
    segments = section.get("seg_num", Count, None) or model.get("seg_num", Count)
    length, is_training = model.get("seglen", Count, 1), mode == "train"
    short_side, crop_size = section.get("short_size", Count), section.get("target_size", Count)
    if crop_size > short_side:
        raise ConfigError(f"{section.key}.target_size", f"is larger than short_size, {short_side}")
    # Its training crop is the central one too: the random branch is never reached.
    transforms = [{"name": "paddle_scale", "square_is_tall": False}, "paddle_center_crop"]
    return _list_keys(model, section) | {
        "decoder": "frames" if is_folder else "pyav",
        "label_form": "frames" if is_folder else "single",
        "num_frames": segments * length,
        "sampler": {"name": "paddle_segments", "length": length, "random": is_training},
        "short_side": short_side,
        "crop_size": crop_size,
        "resample": "pillow",
        "transforms": transforms + ["paddle_flip"] * is_training,
        "mean": model.get("image_mean", Triple),
        "std": model.get("image_std", Triple),
        "layout": "tchw",
    }


def _feature_keys(config: Section, model: Section, mode: str) -> Keys:
    widths = model.get("feature_dims", list[Count], [None])
    if len(widths) != 1:
        raise ConfigError("MODEL.feature_dims", "names several features, but a .npy file holds one")
    keys = {"label_form": "multi", "feature_shape": [None, widths[0]]}
    return _list_keys(model, config.section(mode.upper())) | keys
