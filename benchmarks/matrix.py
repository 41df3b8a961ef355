"""Wall time of one read, by codec, size, length and density: reelgraph beside torchcodec and decord.

Each library gets its best of one thread and all of them. Needs ffmpeg, to make the videos.
"""

import argparse
import sys
from math import inf
from pathlib import Path

from harness import ask, ffmpeg, looped

from reelgraph.runtime.cpu import cpu_budget

CODECS = {
    "H.264": "-c:v libx264 -preset veryfast",
    "HEVC": "-c:v libx265 -preset ultrafast -x265-params log-level=none",
    "VP9": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 34 -b:v 0",
    "AV1": "-c:v libsvtav1 -preset 11",
}
FRAMES, GOP = 300, 120
# The codec, the height, the length in seconds, the frames to read, and their size if they are scaled.
CASES = [
    *(("H.264", height, 10, frames, 224) for height in (240, 1080, 2160) for frames in (8, 300)),
    *((codec, 1080, 10, frames, 224) for codec in ("HEVC", "VP9", "AV1") for frames in (8, 300)),
    *(("H.264", 360, 7213, frames, 224) for frames in (8, 300)),
    ("H.264", 360, 7200, 8, 224),  # Here the eight happen to be keyframes, which leaves only the opening.
    *(("H.264", 360, 10, frames, None) for frames in (8, 300)),
    ("H.264", 1080, 10, 300, None),
]
PEERS = ["torchcodec", "decord"]


def video(source, folder, codec, height, seconds):
    path = folder / f"{codec}_{height}_{seconds}.mp4"
    if not path.exists() and seconds > 10:
        looped(video(source, folder, codec, height, 10), path, seconds)
    elif not path.exists():
        shape = ["-vf", f"setpts=N/30/TB,scale=-2:{height}", "-r", 30, "-frames:v", FRAMES, "-g", GOP]
        ffmpeg("-stream_loop", -1, "-i", source, "-an", *shape, *CODECS[codec].split(), path)
    return path


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("video", type=Path, help="real footage, which is looped, scaled and encoded")
    arguments.add_argument("--peers", default=sys.executable, help="a Python that has the peers installed")
    arguments.add_argument("--rounds", type=int, default=2)
    arguments.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="rows, from 0")
    options = arguments.parse_args()
    folder = Path(__file__).with_name(".cache") / options.video.stem
    folder.mkdir(parents=True, exist_ok=True)
    cases = [CASES[number] for number in options.cases]
    reads = [(str(video(options.video, folder, *case[:3])), *case[3:]) for case in cases]
    best = {name: [inf] * len(cases) for name in [*PEERS, "reelgraph"]}
    for _ in range(options.rounds):
        for name in best:
            for threads in (1, cpu_budget()):
                request = {"contender": name, "reads": reads, "threads": threads, "clock": "perf_counter"}
                found = ask(
                    options.peers if name in PEERS else sys.executable, "decode_contenders.py", request
                )
                best[name] = [min(old, new or inf) for old, new in zip(best[name], found, strict=True)]
    print("| Video | Frames | torchcodec, ms | decord, ms | reelgraph, ms | Against the faster |")
    print("|---" * 6 + "|")
    ratios = []
    for (codec, height, seconds, frames, size), *times in zip(cases, *best.values(), strict=True):
        ratios.append(min(times[:-1]) / times[-1])
        cells = " | ".join(f"{1000 * each:,.0f}" for each in times).replace("inf", "fails")
        title = f"{codec}, {height}p, {seconds:,} s"
        print(f"| {title} | {frames}{'' if size else ', unscaled'} | {cells} | {ratios[-1]:.2f}x |")
    return min(ratios) >= 1


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
