"""What the video benchmarks share: the sets of videos, contenders in processes of their own, and targets."""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "TRANSFORMERS_VERBOSITY": "error"}
QUIET |= {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("folder", type=Path, help="videos; a SOURCES.tsv in it may sort them into sets")
    result.add_argument("--peers", default=sys.executable, help="a Python that has the peers installed")
    result.add_argument("--rounds", type=int, default=5, help="how often each contender runs, in turn")
    return result


def video_sets(folder, names):
    """Return the files of the named sets, or the whole folder as one set if it names none."""
    from reelgraph.readers.inputs import read_inputs

    table = folder / "SOURCES.tsv"
    if not table.exists():
        return {folder.resolve().name: [entry.file for entry in read_inputs([folder])]}
    sets = defaultdict(list)
    with table.open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            sets[row["set"]].append(str(folder / row["file"]))
    return {name: sets[name] for name in names}


def ask(python, script, request):
    """Run `script`, a file beside this one, on a JSON request, and return its JSON answer."""
    done = subprocess.run(
        [python, Path(__file__).with_name(script)],
        input=json.dumps(request),
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | QUIET,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def looped(source, target, seconds):
    ffmpeg("-stream_loop", -1, "-i", source, "-t", seconds, "-c", "copy", "-movflags", "faststart", target)
    return target


def verdict(what, value, target, unit="x", *, at_most=False):
    """Print a figure beside its target, and return whether it is met."""
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"{'met   ' if met else 'MISSED'} {what}: {value:.2f}{unit} (target: {bound} {target:g}{unit})")
    return met


def megabytes(process):
    """Return the resident memory of a psutil process and all below it."""
    return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]) / 2**20


def peak_megabytes(command, request):
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        process.stdin.write(request)
        process.stdin.close()
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, megabytes(process))
            time.sleep(0.01)
    assert process.returncode == 0, f"{command} ended with {process.returncode}"
    return peak
