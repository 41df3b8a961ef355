"""Ray's steady rate beside a local run's on the same cores, and how many rows its driver can take."""

import os
import sys
import time
from itertools import cycle, islice
from statistics import median
from tempfile import TemporaryDirectory

from harness import parser, verdict, video_sets

import reelgraph as rg


class Blank(rg.DataReader):
    """Decodes nothing, so that with `trivial` a row costs the workers next to nothing."""

    def create_reader(self):
        clip = rg.load_clip(next(iter(self.entries())).file, 1, short_side=2, crop_size=2)
        return rg.batch(lambda: (rg.Sample(entry, None, clip) for entry in self.entries()), 64)


def trivial(frames):
    return frames.reshape(len(frames), -1)


def steady(files, count, lead, **options):
    """Return rows a second, and rows for each second of this process's CPU time, after the first `lead`."""
    with TemporaryDirectory() as folder:
        inputs = list(islice(cycle(files), lead + count + lead))
        rows = rg.tag(inputs, output=f"{folder}/tags.jsonl", **options)
        times = [(time.perf_counter(), time.process_time()) for row in rows if row["tags"]]
    # Ray's rows come in bursts, so the span runs from the start of one to the start of another.
    starts = [i for i in range(lead, lead + count) if times[i][0] - times[i - 1][0] > 0.02] or [
        lead,
        lead + count,
    ]
    first, last = starts[0], starts[-1]
    return [(last - first) / (end - start) for start, end in zip(times[first], times[last], strict=True)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--videos", type=int, default=400)
    arguments.set_defaults(rounds=1)
    options = arguments.parse_args()
    os.environ.pop("RAY_ADDRESS", None)
    (files,) = video_sets(options.folder, ["clip"]).values()
    rounds = [
        [steady(files, options.videos, 40, ray=ray)[0] for ray in (False, True)]
        for _ in range(options.rounds)
    ]
    local, on_ray = map(median, zip(*rounds, strict=True))
    print(f"Videos a second: {local:.2f} locally, {on_ray:.2f} on Ray")

    rg.register_reader("blank")(Blank)
    config = {"reader": {"name": "blank", "num_frames": 1, "crop_size": 2}, "model": {"layout": "hwc"}}
    rate, per_cpu = steady(files, 60_000, 10_000, ray=True, config=config, model=trivial)
    print(
        f"A trivial model: {rate:,.0f} rows a second, and {per_cpu:,.0f} for each second of the driver's CPU"
    )
    return verdict("Ray against a local run", on_ray / local, 0.85)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
