"""Each library's quickest way to evenly spaced frames at 224 px, on one thread. decode.py runs this."""

import json
import sys
import time

import cv2
import numpy as np

SIZE = 224


def centres(count, frames):
    return [int((i + 0.5) * count / frames) for i in range(frames)]


def resize_and_crop(frames):
    # Plain bilinear is OpenCV's quickest fair choice, though unlike ours it does not antialias.
    height, width = frames[0].shape[:2]
    width, height = (side * SIZE // min(width, height) for side in (width, height))
    left, top = (width - SIZE) // 2, (height - SIZE) // 2
    return np.stack([cv2.resize(f, (width, height))[top : top + SIZE, left : left + SIZE] for f in frames])


def torchcodec_clip(path, frames=8):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1, dimension_order="NHWC")
    return resize_and_crop(decoder.get_frames_at(centres(len(decoder), frames)).data.numpy())


def decord_clip(path, frames):
    from decord import VideoReader

    reader = VideoReader(path, num_threads=1)
    return resize_and_crop(reader.get_batch(centres(len(reader), frames)).asnumpy())


def reelgraph_clip(path, frames, snap=False):
    from reelgraph import load_clip

    return load_clip(path, frames, short_side=SIZE, crop_size=SIZE, snap=snap).pixels


CONTENDERS = {
    "torchcodec": torchcodec_clip,
    "decord": decord_clip,
    "reelgraph": reelgraph_clip,
    "reelgraph snap": lambda path, frames: reelgraph_clip(path, frames, snap=True),
}


def cpu_seconds(load, path, frames):
    """Return the CPU time of all threads for one load, or None if the library cannot read the file."""
    start = time.process_time()
    try:
        assert load(path, frames).shape == (frames, SIZE, SIZE, 3)
    except Exception as error:
        print(f"{path}: {error}", file=sys.stderr)
        return None
    return time.process_time() - start


if __name__ == "__main__":
    request = json.load(sys.stdin)
    cv2.setNumThreads(1)
    if request["contender"] == "torchcodec":
        import torch

        torch.set_num_threads(1)
    load, frames = CONTENDERS[request["contender"]], request["frames"]
    cpu_seconds(load, request["files"][0], frames)
    print(json.dumps({path: cpu_seconds(load, path, frames) for path in request["files"]}))
