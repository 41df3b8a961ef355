"""Training clips a second: reelgraph beside PyTorch DataLoaders over torchcodec and decord, and SPDL."""

import math
import sys
from statistics import median

from harness import ask, parser, verdict, video_sets

from reelgraph.runtime.cpu import cpu_budget

LOADERS = ["torchcodec", "decord"]
NAMES = [*LOADERS, "spdl", "reelgraph"]
TARGET = 1.4


def rate(inputs, count, contender="reelgraph", python=sys.executable):
    """Return clips a second over an epoch of `count`, on all cores. Ours also takes prepared folders."""
    request = {
        "contender": contender,
        "inputs": list(map(str, inputs)),
        "count": count,
        "workers": cpu_budget(),
    }
    return ask(python, "training_contenders.py", request)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=["clip", "hd"])
    arguments.add_argument("--clips", type=int, default=48, help="the least for each core in an epoch")
    options = arguments.parse_args()
    print(f"| clips a second, {cpu_budget()} cores | {' | '.join(NAMES)} |\n|{'---|' * (len(NAMES) + 1)}")
    ratios = {}
    for title, files in video_sets(options.folder, options.sets).items():
        # Every file as often as the others, and a whole number of batches for each worker.
        unit = math.lcm(len(files), 4 * cpu_budget())
        count = unit * math.ceil(options.clips * cpu_budget() / unit)
        rates = {name: [] for name in NAMES}
        for _ in range(options.rounds):
            for name in NAMES:
                rates[name].append(
                    rate(files, count, name, sys.executable if name == "reelgraph" else options.peers)
                )
        middle = {name: median(values) for name, values in rates.items()}
        print(f"| `{title}` ({count} clips) | {' | '.join(f'{middle[name]:.1f}' for name in NAMES)} |")
        ratios[title] = middle["reelgraph"] / max(middle[name] for name in LOADERS)
    met = [
        verdict(f"`{name}` against the faster DataLoader", ratio, TARGET) for name, ratio in ratios.items()
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
