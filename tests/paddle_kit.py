"""Paddle's configs in small, seeded models exported for real, and their recipes written out plainly.

The recipes use OpenCV, Pillow and NumPy as those projects do, and nothing of reelgraph's.
"""

import importlib.util
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from tests.media import write_video

needs_paddle = pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="needs the extra paddle")

ROOT = Path(__file__).parents[1]
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def textured_video(path, frames, size, rate=30):
    """Every frame is different noise, so a wrong frame, filter or offset changes every number."""

    def draw(number, size):
        coarse = np.random.default_rng([number, *size]).integers(256, size=(size[1] // 3, size[0] // 3, 3))
        return cv2.resize(coarse.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)

    return str(write_video(path, frames, size=size, rate=rate, draw=draw))


def save(path, config):
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return str(path)


def videotag_config(filelist=None, segments=7, short=40, target=32, **model):
    mode = {"seg_num": segments, "short_size": short, "target_size": target, "num_reader_threads": 12}
    mode |= {"buf_size": 1024, "batch_size": 2, "filelist": filelist and str(filelist)}
    pixels = {"image_mean": IMAGENET["mean"], "image_std": IMAGENET["std"]}
    model = {"name": "TSN", "format": "video", "num_classes": 6, "seglen": 1, "topk": 6, **pixels} | model
    return {"MODEL": model} | {name: dict(mode) for name in ("TRAIN", "VALID", "TEST", "INFER")}


def lstm_config(filelist=None, width=12):
    mode = {"batch_size": 2, "filelist": filelist and str(filelist)}
    model = {"name": "AttentionLSTM", "feature_names": ["rgb"], "feature_dims": [width], "num_classes": 9}
    return {"MODEL": model | {"topk": 9}} | {name: dict(mode) for name in ("TRAIN", "VALID", "TEST", "INFER")}


def tool(name, *arguments, cwd=None):
    """Run a script of tools/, and return its exit status, its rows and what it said."""
    command = [sys.executable, ROOT / "tools" / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def probabilities(row):
    return [tag["probability"] for tag in sorted(row["tags"], key=lambda tag: tag["class_id"])]


def export(folder, requests, legacy=False):
    """Have tests/paddle_models.py export `{name: [kind, shapes...]}`, in a process that may load Paddle."""
    _in_paddle("export", folder, json.dumps(requests), FLAGS_enable_pir_api="0" if legacy else "1")


def run_eagerly(folder, calls):
    """Return what the layers themselves, not their exports, give for each `(name, inputs)`."""
    for number, (_, inputs) in enumerate(calls):
        np.savez(folder / f"call{number}.npz", *inputs)
    _in_paddle("call", folder, json.dumps([name for name, _ in calls]))
    return [np.load(folder / f"answer{number}.npy") for number in range(len(calls))]


def _in_paddle(*arguments, **variables):
    command = [sys.executable, ROOT / "tests/paddle_models.py", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr


def read_all(path):
    capture, frames = cv2.VideoCapture(path), []
    while (read := capture.read())[0]:
        frames.append(np.ascontiguousarray(read[1][:, :, ::-1]))
    return frames, capture.get(cv2.CAP_PROP_FPS)


def middles(count, segments, length=1):
    each = count // segments
    starts = [
        i * each + (each - 1) // 2 if each >= length else i * each if each else i for i in range(segments)
    ]
    return [(start + j) % count for start in starts for j in range(length)]


def pillow(frame, size):
    return np.asarray(Image.fromarray(frame).resize(size, Image.BILINEAR))


def four_by_three(frame, short, resize=pillow, square_is_wide=False):
    height, width = frame.shape[:2]
    if min(height, width) == short:
        return frame
    is_wide = width > height or (width == height and square_is_wide)
    return resize(frame, (int(short * 4 / 3), short) if is_wide else (short, int(short * 4 / 3)))


def floor_scaled(frame, short, resize):
    height, width = frame.shape[:2]
    if width < height:
        return resize(frame, (short, math.floor(height / width * short)))
    return resize(frame, (math.floor(width / height * short), short))


def square(frame, x, y, size):
    return frame[y : y + size, x : x + size]


def centre(frame, size, halve=lambda slack: round(slack / 2)):
    return square(frame, halve(frame.shape[1] - size), halve(frame.shape[0] - size), size)


def normalised(frames, mean, std):
    return ((np.stack(frames) / 255 - mean) / std).astype(np.float32)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def videotag(path, segments=7, short=40, target=32, length=1):
    frames, _ = read_all(path)
    chosen = [frames[i] for i in middles(len(frames), segments, length)]
    chosen = [centre(four_by_three(frame, short, square_is_wide=True), target) for frame in chosen]
    return normalised(chosen, **IMAGENET).transpose(0, 3, 1, 2)


def pptsm(path, num_seg=8, short_size=256, target_size=224):
    frames, _ = read_all(path)
    chosen = [
        centre(four_by_three(frames[i], short_size), target_size) for i in middles(len(frames), num_seg)
    ]
    return [normalised(chosen, **IMAGENET).transpose(0, 3, 1, 2)]


def pptsn(path, num_seg=25, short_size=256, target_size=224):
    frames, _ = read_all(path)
    tick = len(frames) / num_seg
    indices = [int(tick / 2 + tick * i) if len(frames) > num_seg else 0 for i in range(num_seg)]
    chosen, crops = [four_by_three(frames[i], short_size, cv2.resize) for i in indices], []
    y, x = ((side - target_size) // 4 for side in chosen[0].shape[:2])
    for left, top in [(0, 0), (4 * x, 0), (0, 4 * y), (4 * x, 4 * y), (2 * x, 2 * y)]:
        squares = [square(frame, left, top, target_size) for frame in chosen]
        crops += squares + [each[:, ::-1] for each in squares]
    return [normalised(crops, **IMAGENET).transpose(0, 3, 1, 2)]


def timesformer(path, num_seg=8, short_size=224, target_size=224):
    frames, fps = read_all(path)
    indices = np.clip(np.linspace(0, 32 * num_seg * fps / 30 - 1, num_seg), 0, len(frames) - 1).astype(int)
    floats = normalised([frames[i] for i in indices], 0.45, 0.225)
    chosen = [floor_scaled(frame, short_size, cv2.resize) for frame in floats]
    y, x = ((side - target_size) // 2 for side in chosen[0].shape[:2])
    crops = [square(each, k * x, k * y, target_size) for k in (0, 2, 1) for each in chosen]
    return [np.stack(crops).transpose(3, 0, 1, 2)]


def slowfast(path, num_frames=32, target_size=256, alpha=8):
    frames, fps = read_all(path)
    indices = np.linspace(0, num_frames * 2 * fps / 30 - 1, num_frames).astype(int).clip(0, len(frames) - 1)
    chosen = [floor_scaled(frames[i], target_size, pillow) for i in indices]
    fast = normalised(
        [centre(each, target_size, lambda slack: -(-slack // 2)) for each in chosen], 0.45, 0.225
    )
    slow = fast[np.linspace(0, num_frames - 1, num_frames // alpha).astype(int)]
    return [slow.transpose(3, 0, 1, 2), fast.transpose(3, 0, 1, 2)]


def videoswin(path, num_seg=4, seg_len=32, short_size=224, target_size=224):
    frames, _ = read_all(path)
    count, span = len(frames), seg_len * 2
    step = (count - span + 1) / num_seg
    starts = [int(i * step + step / 2) if count >= span else 0 for i in range(num_seg)]
    height, width = frames[0].shape[:2]
    size = tuple(int(side * (short_size / min(height, width)) + 0.5) for side in (width, height))
    chosen = [cv2.resize(frames[(start + 2 * j) % count], size) for start in starts for j in range(seg_len)]
    pixels = np.stack([centre(frame, target_size) for frame in chosen])
    floats = (pixels - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]
    return [floats.astype(np.float32).transpose(3, 0, 1, 2)]
