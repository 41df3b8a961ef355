"""The calculator graph beside MediaPipe's: the same packets on random graphs, and the cost of a hop.

    python benchmarks/graph.py --mediapipe-python PATH

PATH is an interpreter with mediapipe==0.10.21, a release whose Python API still has the graph. Both
libraries get the same config text and the same calls. A hop's cost is the time to feed a chain from Python
and observe its end, over packets times nodes. MediaPipe is tried at several settings and its best counts;
reelgraph runs at its defaults. Exits with 1 if a target is missed.
"""

import argparse
import itertools
import random
import statistics
import sys

from harness import ask, verdict

MOST_TIMES_MEDIAPIPE = 3
# "Flat" and "the same speed" both mean within this factor.
MOST_SPREAD = 1.25
PASS = "PassThroughCalculator"
MEDIAPIPE_SETTINGS = [
    f"{threads} {queues}".strip()
    for threads in ("", "num_threads: 1", 'executor { type: "ApplicationThreadExecutor" }')
    for queues in ("", "max_queue_size: -1")
    # The application's thread cannot empty a full queue while it is waiting to add to it.
    if queues or "Application" not in threads
]


def node(calculator, inputs, outputs, extra=""):
    entries = [f'input_stream: "{each}"' for each in inputs] + [
        f'output_stream: "{each}"' for each in outputs
    ]
    return f'node {{ calculator: "{calculator}" {" ".join(entries)} {extra} }}'


def random_case(seed):
    """Return a graph of Gate and PassThrough nodes, with sparse inputs that arrive in a random order."""
    rng = random.Random(seed)
    data, controls = ["a", "b", "c"], ["p", "q"]
    lines = [f'input_stream: "{name}"' for name in data + controls]
    lines.append(f"num_threads: {rng.choice([1, 2, 8])} max_queue_size: {rng.choice([1, 3, 100])}")
    pending = {
        name: [
            (name, timestamp, rng.random() < 0.6 if name in controls else rng.randrange(1000))
            for timestamp in sorted(rng.sample(range(60), rng.randrange(50)), reverse=True)
        ]
        for name in data + controls
    }
    for number in range(rng.randint(2, 12)):
        inputs = rng.sample(data, rng.randint(1, 3))
        outputs = [f"s{number}_{index}" for index in range(len(inputs))]
        data += outputs
        if rng.random() < 0.4:
            lines.append(node(PASS, inputs, outputs))
            continue
        control = f"{rng.choice(['ALLOW', 'DISALLOW'])}:{rng.choice(controls)}"
        option = f"empty_packets_as_allow: {rng.choice(['true', 'false'])}"
        options = f"options {{ [mediapipe.GateCalculatorOptions.ext] {{ {option} }} }}"
        lines.append(
            node("GateCalculator", [*inputs, control], [*outputs, f"STATE_CHANGE:f{number}"], options)
        )
        controls.append(f"f{number}")
    order = [name for name, packets in pending.items() for _ in packets]
    rng.shuffle(order)
    return {"config": "\n".join(lines), "feed": [pending[name].pop() for name in order], "watch": data[3:]}


def chain(calculator, length, hops, settings=""):
    streams = ["first", *(f"s{number}" for number in range(1, length)), "last"]
    nodes = [node(calculator, [start], [end]) for start, end in itertools.pairwise(streams)]
    return {"config": "\n".join(['input_stream: "first"', settings, *nodes]), "count": hops // length}


def run(library, python, action, cases):
    return ask(python, "graph_contenders.py", {"library": library, "action": action, "cases": cases})


def compare_packets(pythons, graphs):
    cases = [random_case(seed) for seed in range(graphs)]
    ours, theirs = (run(library, python, "packets", cases) for library, python in pythons.items())
    differing = [seed for seed in range(graphs) if ours[seed] != theirs[seed]]
    packets = sum(len(pairs) for seen in theirs for pairs in seen.values())
    print(f"{graphs} random graphs, {packets:,} packets; seeds that differ: {differing or 'none'}")
    return not differing


def compare_hops(pythons, hops, rounds):
    cases = {
        "reelgraph": {
            (calculator, length): chain(calculator, length, hops)
            for calculator in (PASS, "ClassCalculator", "FunctionCalculator")
            for length in (10, 100, 1000)
        },
        "mediapipe": {(each or "defaults", 10): chain(PASS, 10, hops, each) for each in MEDIAPIPE_SETTINGS},
    }
    samples = {library: [] for library in cases}
    for _, library in itertools.product(range(rounds), cases):
        samples[library].append(run(library, pythons[library], "seconds", list(cases[library].values())))
    costs = {library: {} for library in cases}
    print("\n| library | case | nodes | us a hop |\n|---|---|---|---|")
    for library in cases:
        for (case, length), *seconds in zip(cases[library], *samples[library], strict=True):
            costs[library][case, length] = cost = 1e6 * statistics.median(seconds) / hops
            print(f"| {library} | {case} | {length} | {cost:.2f} |")
    print()
    ours, best = costs["reelgraph"], min(costs["mediapipe"].values())
    met = []
    for calculator in dict.fromkeys(calculator for calculator, _ in ours):
        short, long = ours[calculator, 10], ours[calculator, 1000]
        met.append(verdict(f"{calculator} / MediaPipe", short / best, MOST_TIMES_MEDIAPIPE, at_most=True))
        met.append(verdict(f"{calculator}, 1,000 nodes / 10", long / short, MOST_SPREAD, at_most=True))
        if calculator != PASS:
            met.append(verdict(f"{calculator} / {PASS}", short / ours[PASS, 10], MOST_SPREAD, at_most=True))
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mediapipe-python", required=True, help="an interpreter with mediapipe==0.10.21")
    parser.add_argument("--graphs", type=int, default=300, help="how many random graphs to compare")
    parser.add_argument("--thousand-hops", type=int, default=200, help="the length of each timing")
    parser.add_argument("--rounds", type=int, default=5, help="how often each library is timed, in turn")
    options = parser.parse_args()
    pythons = {"reelgraph": sys.executable, "mediapipe": options.mediapipe_python}
    is_same = compare_packets(pythons, options.graphs)
    is_fast = compare_hops(pythons, 1000 * options.thousand_hops, options.rounds)
    return 0 if is_same and is_fast else 1


if __name__ == "__main__":
    sys.exit(main())
