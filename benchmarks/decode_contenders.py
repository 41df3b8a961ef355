"""Each library's quickest way to 8 evenly spaced frames at 224 px, on one thread. decode.py runs this."""

import json
import sys
import time

import cv2
import numpy as np

FRAMES, SIZE = 8, 224


def centres(count):
    return [int((i + 0.5) * count / FRAMES) for i in range(FRAMES)]


def resize_and_crop(frames):
    # Plain bilinear is OpenCV's quickest fair choice, though unlike ours it does not antialias.
    height, width = frames[0].shape[:2]
    width, height = (side * SIZE // min(width, height) for side in (width, height))
    left, top = (width - SIZE) // 2, (height - SIZE) // 2
    return np.stack([cv2.resize(f, (width, height))[top : top + SIZE, left : left + SIZE] for f in frames])


def torchcodec_clip(path):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1, dimension_order="NHWC")
    return resize_and_crop(decoder.get_frames_at(centres(len(decoder))).data.numpy())


def decord_clip(path):
    from decord import VideoReader

    reader = VideoReader(path, num_threads=1)
    return resize_and_crop(reader.get_batch(centres(len(reader))).asnumpy())


def reelgraph_clip(path, snap=False):
    from reelgraph import load_clip

    return load_clip(path, FRAMES, short_side=SIZE, crop_size=SIZE, snap=snap).pixels


CONTENDERS = {
    "torchcodec": torchcodec_clip,
    "decord": decord_clip,
    "reelgraph": reelgraph_clip,
    "reelgraph snap": lambda path: reelgraph_clip(path, snap=True),
}


def cpu_seconds(load, path):
    """Return the CPU time of all threads for one load, or None if the library cannot read the file."""
    start = time.process_time()
    try:
        assert load(path).shape == (FRAMES, SIZE, SIZE, 3)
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
    load = CONTENDERS[request["contender"]]
    cpu_seconds(load, request["files"][0])
    print(json.dumps({path: cpu_seconds(load, path) for path in request["files"]}))
