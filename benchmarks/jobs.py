"""How soon the command line answers, and whether its memory stays flat over a long run."""

import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from harness import megabytes, parser, verdict, video_sets

REELGRAPH = Path(sys.executable).with_name("reelgraph")


@contextmanager
def running(*arguments):
    with psutil.Popen([REELGRAPH, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield process
        process.kill()


def to_the_end(*arguments):
    started = time.perf_counter()
    subprocess.run([REELGRAPH, *arguments], capture_output=True, check=True)
    return time.perf_counter() - started


def to_the_first_row(*arguments):
    started = time.perf_counter()
    with running(*arguments) as process:
        assert b'"tags"' in process.stdout.readline()
        return time.perf_counter() - started


def megabytes_over_a_run(file_list, rows):
    """Return the resident memory of the job and its workers, at each row."""
    with running("tag", file_list) as process:
        return [megabytes(process) for _ in islice(process.stdout, rows)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--videos", type=int, default=5000, help="the length of the long run; 0 skips it")
    options = arguments.parse_args()
    (files,) = video_sets(options.folder, ["clip"]).values()
    with TemporaryDirectory() as folder:

        def listing(length):
            path = Path(folder) / f"{length}.txt"
            path.write_text("\n".join(islice(cycle(str(Path(file).resolve()) for file in files), length)))
            return path

        def typical(measure, *arguments):
            return median(measure(*arguments) for _ in range(options.rounds))

        met = []
        if options.rounds:
            to_the_end("tag", files[0])  # Fills the caches.
            short, long = (typical(to_the_first_row, "tag", listing(length)) for length in (10, 10**6))
            met += [
                verdict("--help", typical(to_the_end, "--help"), 0.3, " s", at_most=True),
                verdict(
                    "one video, whole process", typical(to_the_end, "tag", files[0]), 3, " s", at_most=True
                ),
                verdict(
                    "first row of a million lines, after that of ten", long - short, 2, " s", at_most=True
                ),
            ]
        if options.videos:
            sizes = megabytes_over_a_run(listing(2 * options.videos), options.videos)
            tenth = options.videos // 10
            early, late = (median(sizes[end - tenth // 5 : end]) for end in (tenth, options.videos))
            print(f"{early:.0f} MB at video {tenth}, and {late:.0f} MB at video {options.videos}")
            met += [
                verdict("peak memory, workers included", max(sizes), 2048, " MB", at_most=True),
                verdict("growth of memory", 100 * (late / early - 1), 5, "%", at_most=True),
            ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
