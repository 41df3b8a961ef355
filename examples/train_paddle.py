"""Trains a small Paddle model to tell how a disc moves, on clips that it draws. Needs reelgraph[paddle].

No single frame shows the answer, so the model must get its frames in order, with one crop for all of them.
"""

import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
import paddle
from paddle import nn

import reelgraph as rg

# How far the disc goes down, and how much its radius grows, in the course of a clip.
MOVES = {"rising": (-20, 0), "falling": (20, 0), "growing": (0, 9), "shrinking": (0, -9)}
FRAMES, EPOCHS = 4, 8


def write_clip(path, move, rng):
    (down, growth), (x, y, radius) = MOVES[move], rng.uniform((26, 20, 7), (38, 28, 10))
    backdrop = cv2.resize(rng.integers(0, 110, (3, 4, 3), np.uint8), (64, 48))
    colour = rng.integers(140, 256, 3).tolist()
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 16, {"preset": "ultrafast"}, width=64, height=48)
        for t in np.linspace(-0.5, 0.5, 16):
            image = cv2.circle(
                backdrop.copy(), (round(x), round(y + down * t)), round(radius + growth * t), colour, -1
            )
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        video.mux(stream.encode(None))


def write_list(path, count, rng):
    lines = [(f"{path.stem}_{i}.mp4", move) for i, move in enumerate(list(MOVES) * (count // len(MOVES)))]
    for name, move in lines:
        write_clip(path.with_name(name), move, rng)
    path.write_text("".join(f"{name} {move}\n" for name, move in lines))
    return path


def make_model():
    def block(before, after):
        return nn.Sequential(nn.Conv2D(before, after, 3, 2, 1), nn.BatchNorm2D(after), nn.ReLU())

    frames_as_channels = nn.Flatten(1, 2)
    blocks = block(3 * FRAMES, 16), block(16, 32), block(32, 32)
    return nn.Sequential(
        frames_as_channels, *blocks, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(32, len(MOVES))
    )


def main(folder):
    rng = np.random.default_rng(0)
    reader = {
        "filelist": write_list(folder / "train.list", 160, rng),
        "valid": {"filelist": write_list(folder / "valid.list", 100, rng)},
        "class_names": list(MOVES),
        "num_classes": len(MOVES),
        "num_frames": FRAMES,
        "short_side": 36,
        "crop_size": 32,
        "transforms": ["scale", "random_crop", "flip", "color_jitter"],
        "batch_size": 16,
    }
    cfg = rg.load_config({"_BASE_": "train_tsn", "reader": reader})
    train, valid = (rg.paddle_loader(rg.get_reader("video", mode, cfg)) for mode in ("train", "valid"))

    paddle.seed(0)
    model = make_model()
    optimizer = paddle.optimizer.Adam(0.005, parameters=model.parameters())
    for epoch in range(EPOCHS):
        for pixels, labels in train:
            loss = nn.functional.cross_entropy(model(pixels), labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    model.eval()
    right = [hit for pixels, labels in valid for hit in (model(pixels).argmax(1) == labels).tolist()]
    print(f"held-out accuracy: {np.mean(right):.0%} of {len(right)} clips")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
