"""Random graphs give what a plain evaluation gives, whatever the threads, queues and order of feeding."""

import random
import sys
import threading
import time
import zlib

import pytest

from reelgraph.graph import Packet
from tests.graph.kit import PASS, Rig, node, scripted

INPUTS = ["a", "b", "c"]
SPAN = 40


def mix(*parts):
    return zlib.crc32(repr(parts).encode()) % 1000


def hashing(cc):
    values = [each.value for each in cc.inputs.values()]
    if (value := mix(cc.timestamp, values)) % 50 == 0:
        time.sleep(1e-4)
    if value % 4:
        cc.emit(value)


def hashed(*streams):
    """What `hashing` makes of streams that are dicts from timestamps to values."""
    values = {t: mix(t, [each.get(t) for each in streams]) for t in set().union(*streams)}
    return {t: value for t, value in values.items() if value % 4}


def emitting(function, **contract):
    return scripted(lambda cc: function(cc, *(each.value for each in cc.inputs.values())), **contract)


HASH, HASH_WITHOUT_OFFSET = scripted(hashing, offset=0), scripted(hashing)
DELAY = emitting(lambda cc, value: cc.emit(value, timestamp=cc.timestamp + 3), offset=3)
IS_EVEN = emitting(lambda cc, value: cc.emit(value % 2 == 0), offset=0)
SPLIT = emitting(lambda cc, value: cc.emit([value + n for n in range(value % 4)]), offset=0)
INCREMENT = emitting(lambda cc, value: cc.emit(value + 1), offset=0)
TOTAL = emitting(lambda cc, values: cc.emit(sum(values)), offset=0)


class RandomGraph:
    """Adds parts at random. Each method returns a part's nodes, and what its output should be."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.expected = {
            name: {t: rng.randrange(1000) for t in rng.sample(range(SPAN), rng.choice([0, 3, 20, SPAN]))}
            for name in INPUTS
        }
        parts = [
            self.join,
            self.join,
            self.gate,
            self.delay,
            self.clone,
            self.demux,
            self.feedback,
            self.loop,
        ]
        self.nodes = []
        for number in range(rng.randint(1, 8)):
            names = rng.choices(list(self.expected), k=2)
            nodes, result = rng.choice(parts)(f"s{number}", *names, *(self.expected[name] for name in names))
            self.nodes += nodes
            self.expected[f"s{number}"] = result
        rng.shuffle(self.nodes)

    def settings(self):
        batched = {"input_stream_handler": "Default", "options": {"batch_size": 3}}
        return self.rng.choice([{}, {"max_in_flight": 3}, {"executor": "other"}, {"policy": batched}])

    def join(self, out, x, y, xs, ys):
        calculator = self.rng.choice([HASH, HASH_WITHOUT_OFFSET])
        return [node(calculator, f"{x} {y}", out, **self.settings())], hashed(xs, ys)

    def gate(self, out, x, y, xs, ys):
        nodes = [node(IS_EVEN, y, f"{out}_even"), node("GateCalculator", f"{x} ALLOW:{out}_even", out)]
        return nodes, {t: value for t, value in xs.items() if ys.get(t, 1) % 2 == 0}

    def delay(self, out, x, y, xs, ys):
        return [node(DELAY, x, out, **self.settings())], {t + 3: value for t, value in xs.items()}

    def clone(self, out, x, y, xs, ys):
        latest = {t: xs[max(earlier)] for t in ys if (earlier := [each for each in xs if each <= t])}
        return [node("PacketClonerCalculator", f"{x} TICK:{y}", out)], latest

    def demux(self, out, x, y, xs, ys):
        nodes = [
            node("RoundRobinDemuxCalculator", x, f"OUTPUT:0:{out}_0 OUTPUT:1:{out}_1 SELECT:{out}_n"),
            node(HASH, f"{out}_0", f"{out}_2", **self.settings()),
            node(PASS, f"{out}_1", f"{out}_3"),
            node("MuxCalculator", f"INPUT:0:{out}_2 INPUT:1:{out}_3 SELECT:{out}_n", f"OUTPUT:{out}"),
        ]
        ordered = sorted(xs.items())
        return nodes, hashed(dict(ordered[::2])) | dict(ordered[1::2])

    def feedback(self, out, x, y, xs, ys):
        nodes = [
            node(
                "PreviousLoopbackCalculator", f"MAIN:{x} LOOP:{out}", f"PREV_LOOP:{out}_p", back_edge="LOOP"
            ),
            node(HASH, f"{x} {out}_p", out, max_in_flight=self.rng.choice([1, 3])),
        ]
        result, previous = {}, None
        for t in sorted(xs):
            result |= hashed({t: xs[t]}, {t: previous})
            previous = result.get(t)
        return nodes, result

    def loop(self, out, x, y, xs, ys):
        nodes = [
            node(SPLIT, x, f"{out}_list"),
            node("BeginLoopCalculator", f"ITERABLE:{out}_list", f"ITEM:{out}_item BATCH_END:{out}_end"),
            node(INCREMENT, f"{out}_item", f"{out}_more", **self.settings()),
            node("EndLoopCalculator", f"ITEM:{out}_more BATCH_END:{out}_end", f"ITERABLE:{out}_all"),
            node(TOTAL, f"{out}_all", out),
        ]
        return nodes, {t: sum(range(v + 1, v + 1 + v % 4)) for t, v in xs.items() if v % 4}

    def run(self, threads, queue_size):
        executors = [{"name": "other", "options": {"num_threads": threads}}]
        settings = {"num_threads": threads, "max_queue_size": queue_size, "executor": executors}
        rig = Rig(" ".join(INPUTS), *self.nodes, watch=" ".join(self.expected), **settings)
        with rig.started():
            self.rng.choice([self.feed_in_turn, self.feed_from_threads])(rig)
        return {name: rig.seen[name] for name in self.expected}

    def feed_in_turn(self, rig):
        pending = {name: sorted(self.expected[name].items(), reverse=True) for name in INPUTS}
        order = [name for name in INPUTS for _ in pending[name]]
        self.rng.shuffle(order)
        for name in order:
            timestamp, value = pending[name].pop()
            if self.rng.random() < 0.2:
                rig.set_input_stream_timestamp_bound(name, timestamp)
            rig.add_packet_to_input_stream(name, Packet(value, timestamp))

    def feed_from_threads(self, rig):
        def feed(name):
            for timestamp, value in sorted(self.expected[name].items()):
                rig.add_packet_to_input_stream(name, Packet(value, timestamp))
            rig.close_input_stream(name)

        feeders = [threading.Thread(target=feed, args=(name,), daemon=True) for name in INPUTS]
        for feeder in feeders:
            feeder.start()
        for feeder in feeders:
            feeder.join()


@pytest.fixture
def restless_threads():
    """Switch threads hundreds of times as often as usual, so that races show."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def check(seed):
    graph = RandomGraph(seed)
    expected = {name: [(v, t) for t, v in sorted(each.items())] for name, each in graph.expected.items()}
    for threads in (1, 2, 8):
        queue_size = graph.rng.choice([1, 2, 100])
        assert graph.run(threads, queue_size) == expected, f"seed {seed}, {threads} threads, {queue_size=}"


@pytest.mark.usefixtures("restless_threads")
@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_give_the_same_packets_on_1_2_and_8_threads(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.usefixtures("restless_threads")
def test_a_thousand_more_random_graphs():
    for seed in range(1000, 2000):
        check(seed)
