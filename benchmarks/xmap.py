"""The overhead of ordered `xmap_readers` on threads, beside `ThreadPoolExecutor.map` and Paddle's own.

    python benchmarks/xmap.py [--paddle-python PATH]

The mapper does nothing, so the rates are those of the machinery alone. The executor is unbounded: it
submits every item before it returns one. Exits with 1 if any setting misses the target.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from reelgraph.readers.xmap import xmap_readers

TARGET = 0.8

# Paddle's workers spin while they wait for their turn, so it gets a time limit and not a number of items.
PADDLE_SCRIPT = """
import itertools, os, sys, time
import paddle

workers, buffer_size = map(int, sys.argv[1:])
reader = paddle.reader.xmap_readers(lambda item: item, itertools.count, workers, buffer_size, order=True)
started = time.perf_counter()
for count, _ in enumerate(reader(), 1):
    if (seconds := time.perf_counter() - started) > 1:
        print(count / seconds, flush=True)
        os._exit(0)
"""


def identity(item: int) -> int:
    return item


def rate(run: Callable[[], Iterable[int]], items: int) -> float:
    started = time.perf_counter()
    results = list(run())
    seconds = time.perf_counter() - started
    if results != list(range(items)):
        raise AssertionError("the results are wrong or out of order")
    return items / seconds


def compare(workers: int, buffer_size: int, items: int, rounds: int) -> tuple[float, float]:
    """Return our median rate and the executor's. They take turns, so that noise falls on both."""

    def executor() -> list[int]:
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(identity, range(items)))

    reader = xmap_readers(identity, lambda: range(items), workers, buffer_size, order=True)
    ours, theirs = zip(*((rate(reader, items), rate(executor, items)) for _ in range(rounds)), strict=True)
    return statistics.median(ours), statistics.median(theirs)


def paddle_rate(python: str, workers: int, buffer_size: int) -> float:
    command = [python, "-c", PADDLE_SCRIPT, str(workers), str(buffer_size)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if done.returncode:
        sys.exit(f"{python} could not run Paddle; it needs paddlepaddle and setuptools:\n{done.stderr}")
    return float(done.stdout.split()[-1])


def report_processes() -> None:
    """Print what one worker process costs: its start, and moving results of several sizes."""
    started = time.perf_counter()
    list(xmap_readers(abs, lambda: [0], 1, 1, processes=True)())
    print(f"\nA worker process starts, maps one item and stops in {time.perf_counter() - started:.3f} s")

    for size, count in [(1, 2000), (1_000_000, 300), (10_000_000, 50), (50_000_000, 15)]:
        array = np.ones(size, np.uint8)
        reader = xmap_readers(lambda _, a=array: a, lambda n=count: range(n + 1), 1, 2, processes=True)
        results = reader()
        next(results)
        started = time.perf_counter()
        for _ in results:
            pass
        each = (time.perf_counter() - started) / count
        print(f"{size:>12,} bytes: {each * 1e3:7.3f} ms an item, {size / each / 1e9:.2f} GB/s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--paddle-python", help="an interpreter that has paddlepaddle and setuptools")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--buffer-sizes", type=int, nargs="+", default=[1, 4, 64, 1024])
    parser.add_argument("--items", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print("| workers | buffer | ours, items/s | executor, items/s | ratio | Paddle, items/s |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for workers, buffer_size in product(options.workers, options.buffer_sizes):
        ours, executor = compare(workers, buffer_size, options.items, options.rounds)
        ratios.append(ours / executor)
        python = options.paddle_python
        paddle = f"{paddle_rate(python, workers, buffer_size):,.0f}" if python else "not run"
        print(f"| {workers} | {buffer_size} | {ours:,.0f} | {executor:,.0f} | {ratios[-1]:.2f} | {paddle} |")

    met = sum(ratio >= TARGET for ratio in ratios)
    print(f"\nTarget, {TARGET}x the executor: met in {met} of {len(ratios)} settings")
    print(f"Ratio: lowest {min(ratios):.2f}, geometric mean {statistics.geometric_mean(ratios):.2f}")
    report_processes()
    return 0 if met == len(ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
