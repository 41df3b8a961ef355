"""Reading with VideoTag's settings, beside a reader that works its way. Needs Paddle, psutil and ffmpeg."""

import json
import os
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import ask, ffmpeg, looped, parser, peak_megabytes, verdict, video_sets

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def their_way(filelist, segments, threads):
    """OpenCV reads every frame, Pillow resizes the chosen ones, and Paddle's xmap keeps the order."""
    import cv2
    import numpy as np
    import paddle
    from PIL import Image

    def load(path):
        capture, frames = cv2.VideoCapture(path), []
        while (read := capture.read())[0]:
            frames.append(read[1][:, :, ::-1])
        each, images = len(frames) // segments, []
        for i in range(segments):
            image = Image.fromarray(frames[i * each + (each - 1) // 2 if each else i % len(frames)])
            if min(image.size) != 256:
                image = image.resize(
                    (341, 256) if image.width >= image.height else (256, 341), Image.BILINEAR
                )
            left, top = (round((side - 224) / 2) for side in image.size)
            images.append(np.asarray(image, np.float32)[top : top + 224, left : left + 224])
        return ((np.stack(images) / 255 - np.float32(MEAN)) / np.float32(STD)).transpose(0, 3, 1, 2)

    paths = Path(filelist).read_text().splitlines
    return paddle.batch(
        paddle.reader.xmap_readers(load, lambda: (line[:-2] for line in paths()), threads, 1024, True), 16
    )


def our_way(filelist, segments, threads):
    import reelgraph as rg

    mode = {
        "seg_num": segments,
        "short_size": 256,
        "target_size": 224,
        "batch_size": 16,
        "filelist": filelist,
    }
    model = {"name": "TSN", "format": "video", "image_mean": MEAN, "image_std": STD}
    return rg.get_reader("TSN", "test", {"MODEL": model, "TEST": mode, "INFER": mode})


def one_pass(way, *settings):
    reader = globals()[way](*settings)
    started = time.perf_counter()
    return sum(map(len, reader())) / (time.perf_counter() - started)


def listing(path, files):
    path.write_text("".join(f"{Path(file).resolve()} 0\n" for file in files))
    return str(path)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=5, help="theirs needs 4 GB for each")
    arguments.set_defaults(rounds=3)
    options = arguments.parse_args()
    (files,) = video_sets(options.folder, ["clip"]).values()
    with TemporaryDirectory() as name:
        folder = Path(name)
        clips = listing(folder / "clips.list", (files * 96)[:96])
        contenders = [("their_way", os.cpu_count()), ("their_way", 12), ("our_way", None)]
        rounds = [
            [ask(sys.executable, "videotag.py", [way, clips, 7, threads]) for way, threads in contenders]
            for _ in range(options.rounds)
        ]
        *theirs, ours = map(median, zip(*rounds, strict=True))
        print(f"Videos a second: theirs {max(theirs):.1f} at the better thread count, ours {ours:.1f}")
        met = [verdict("reading with the TEST settings", ours / max(theirs), 2.5)]

        ffmpeg("-i", files[0], "-an", "-s", "1280x720", "-r", 24, "-preset", "veryfast", folder / "720.mp4")
        long = listing(
            folder / "long.list", [looped(folder / "720.mp4", folder / "long.mp4", 60 * options.minutes)]
        )
        theirs, ours = (
            peak_megabytes([sys.executable, __file__], json.dumps([way, long, 300, 1]))
            for way in ("their_way", "our_way")
        )
        print(f"Peak memory for 300 segments, workers included: theirs {theirs:,.0f} MB, ours {ours:,.0f} MB")
        return all([*met, verdict("share of their memory", 100 * ours / theirs, 10, "%", at_most=True)])


if __name__ == "__main__":
    if len(sys.argv) == 1 and not sys.stdin.isatty():  # `main` is asking.
        print(json.dumps(one_pass(*json.load(sys.stdin))))
    else:
        sys.exit(0 if main() else 1)
