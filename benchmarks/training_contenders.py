"""Each library's quickest way to the batches of configs/train_tsn.yaml. training.py runs this.

The peers crop before they scale, with OpenCV's plain bilinear filter, which unlike ours does not antialias.
Their clips also leave the workers as uint8. That is quicker than the usual torchvision transforms.
"""

import json
import sys
import time
from itertools import cycle, islice

import cv2
import numpy as np

FRAMES, SIZE, BATCH = 8, 224, 4
MEAN, STD = (np.float32(values)[:, None, None] for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
SCALES = [1, 0.875, 0.75, 0.66]
BOXES = [(w, h) for i, w in enumerate(SCALES) for j, h in enumerate(SCALES) if abs(i - j) <= 1]
PLACES = [(x, y) for x in range(5) for y in range(5) if x % 2 == y % 2]


def torchcodec_frames(path, choose, seek_mode="approximate"):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode=seek_mode, num_ffmpeg_threads=1, dimension_order="NHWC")
    try:
        return decoder.get_frames_at(choose(len(decoder))).data.numpy()
    except RuntimeError:  # The quicker mode trusts the header, which may count a frame that is not there.
        if seek_mode == "exact":
            raise
        return torchcodec_frames(path, choose, "exact")


def decord_frames(path, choose):
    from decord import VideoReader

    reader = VideoReader(path, num_threads=1)
    return reader.get_batch(choose(len(reader))).asnumpy()


def spdl_frames(path, choose):
    import spdl.io

    # Its filters would run on every decoded frame, so colour is converted afterwards, for the wanted ones.
    packets, config = spdl.io.demux_video(path), spdl.io.decode_config(decoder_options={"threads": "1"})
    frames = spdl.io.sample_decode_video(
        packets, choose(len(packets)), decode_config=config, filter_desc=None
    )
    return [
        cv2.cvtColor(yuv[0], cv2.COLOR_YUV2RGB_I420)
        for yuv in spdl.io.to_numpy(spdl.io.convert_frames(frames))
    ]


class Clips:
    def __init__(self, files, read):
        self.files, self.read = files, read

    def __getitem__(self, key):
        rng = np.random.default_rng(key)
        path = self.files[key[1] % len(self.files)]
        frames = self.read(
            path, lambda n: [int(rng.integers(i * n // FRAMES, (i + 1) * n // FRAMES)) for i in range(FRAMES)]
        )
        down, across = frames[0].shape[:2]
        width, height = (int(min(across, down) * share) for share in BOXES[rng.integers(len(BOXES))])
        x, y = PLACES[rng.integers(len(PLACES))]
        left, top, flips = x * (across - width) // 4, y * (down - height) // 4, rng.random() < 0.5
        images = [
            cv2.resize(frame[top : top + height, left : left + width], (SIZE, SIZE)) for frame in frames
        ]
        return np.stack([cv2.flip(image, 1) for image in images] if flips else images)


def normalised(clips):
    pixels = np.empty((len(clips), FRAMES, 3, SIZE, SIZE), np.float32)
    for clip, place in zip(clips, pixels, strict=True):
        np.multiply(clip.transpose(0, 3, 1, 2), 1 / (255 * STD), out=place)
        place -= MEAN / STD
    return pixels


def shuffled_keys(epoch, count):
    return [(epoch, i) for i in np.random.default_rng(epoch).permutation(count).tolist()]


def dataloader(read, files, _count, workers):
    import torch

    torch.set_num_threads(1)
    keys = []
    loader = torch.utils.data.DataLoader(
        Clips(files, read), BATCH, sampler=keys, num_workers=workers, persistent_workers=True, in_order=False
    )

    def epoch(number, size):
        keys[:] = shuffled_keys(number, size)
        return (normalised(clips.numpy()) for clips in loader)

    return epoch


def spdl_pipeline(files, _count, workers):
    from spdl.pipeline import PipelineBuilder

    def epoch(number, size):
        builder = PipelineBuilder().add_source(shuffled_keys(number, size))
        builder = builder.pipe(Clips(files, spdl_frames).__getitem__, concurrency=workers)
        pipeline = builder.aggregate(BATCH).pipe(normalised).add_sink(2).build(num_threads=workers + 1)
        with pipeline.auto_stop():
            yield from pipeline

    return epoch


def reelgraph_reader(inputs, count, workers):
    """`inputs` may also be prepared folders."""
    from dataclasses import replace

    import reelgraph as rg
    from reelgraph.readers.inputs import read_inputs
    from reelgraph.readers.video_reader import VideoReader

    source = VideoReader("video", "train", rg.load_config("train_tsn"), batch_size=BATCH, workers=workers)
    entries = [replace(entry, labels=("0",)) for entry in read_inputs(inputs)]
    source.entries = lambda: islice(cycle(entries), count)
    reader = source.create_reader()

    def epoch(number, size):
        reader.load_state_dict(reader.state_dict() | {"epoch": number, "done": count - size})
        return (batch.pixels for batch in reader())

    return epoch


CONTENDERS = {
    "torchcodec": lambda *arguments: dataloader(torchcodec_frames, *arguments),
    "decord": lambda *arguments: dataloader(decord_frames, *arguments),
    "spdl": spdl_pipeline,
    "reelgraph": reelgraph_reader,
}


def clips_a_second(contender, inputs, count, workers):
    """Time a whole epoch of `count` clips, after a short one that starts the workers."""
    epoch = CONTENDERS[contender](inputs, count, workers)
    list(epoch(0, min(count, BATCH * workers)))
    start, made = time.perf_counter(), 0
    for pixels in epoch(1, count):
        assert pixels.shape[1:] == (FRAMES, 3, SIZE, SIZE) and pixels.dtype == np.float32
        made += len(pixels)
    assert made == count
    return count / (time.perf_counter() - start)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(json.dumps(clips_a_second(**json.load(sys.stdin))))
