"""Each library's quickest way to evenly spaced frames. decode.py and matrix.py run this."""

import json
import sys
import time
from functools import partial

import cv2
import numpy as np

FRAMES_AT_ONCE = 16  # Full-size frames that a peer holds before they are scaled.


def centres(count, frames):
    return [int((i + 0.5) * count / frames) for i in range(frames)]


def resize_and_crop(frames, size):
    # Plain bilinear is OpenCV's quickest fair choice, though unlike ours it does not antialias.
    height, width = frames[0].shape[:2]
    width, height = (side * size // min(width, height) for side in (width, height))
    left, top = (width - size) // 2, (height - size) // 2
    return [cv2.resize(frame, (width, height))[top : top + size, left : left + size] for frame in frames]


def gather(read, count, frames, size):
    wanted = centres(count, frames)
    if size is None:
        return read(wanted)
    parts = (read(wanted[i : i + FRAMES_AT_ONCE]) for i in range(0, frames, FRAMES_AT_ONCE))
    return np.stack([frame for part in parts for frame in resize_and_crop(part, size)])


def torchcodec_clip(path, frames=8, size=224, threads=1):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=threads, dimension_order="NHWC")
    return gather(lambda wanted: decoder.get_frames_at(wanted).data.numpy(), len(decoder), frames, size)


def decord_clip(path, frames, size, threads):
    from decord import VideoReader

    reader = VideoReader(path, num_threads=threads)
    return gather(lambda wanted: reader.get_batch(wanted).asnumpy(), len(reader), frames, size)


def reelgraph_clip(path, frames, size, threads, snap=False):
    from reelgraph import load_clip

    return load_clip(path, frames, short_side=size, crop_size=size, snap=snap, threads=threads).pixels


CONTENDERS = {
    "torchcodec": torchcodec_clip,
    "decord": decord_clip,
    "reelgraph": reelgraph_clip,
    "reelgraph snap": partial(reelgraph_clip, snap=True),
}


def seconds(clock, load, path, frames, size):
    """Return the time for one load, or None if the library cannot read the file."""
    start = clock()
    try:
        assert len(load(path, frames, size)) == frames
    except Exception as error:
        print(f"{path}: {str(error)[:100]}", file=sys.stderr)
        return None
    return clock() - start


if __name__ == "__main__":
    request = json.load(sys.stdin)
    cv2.setNumThreads(request["threads"])
    if request["contender"] == "torchcodec":
        import torch

        torch.set_num_threads(request["threads"])
    load = partial(CONTENDERS[request["contender"]], threads=request["threads"])
    measure = partial(seconds, getattr(time, request["clock"]), load)
    measure(request["reads"][0][0], 8, 224)
    print(json.dumps([measure(*read) for read in request["reads"]]))
