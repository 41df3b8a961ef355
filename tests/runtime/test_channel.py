import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from reelgraph.runtime.channel import Channel, ChannelClosed, decode, encode

GRID = np.arange(120_000, dtype=np.float32).reshape(300, 400)


@pytest.fixture
def ends():
    left, right = socket.socketpair()
    with closing(Channel(left)) as sender, closing(Channel(right)) as receiver:
        yield sender, receiver


@pytest.mark.parametrize(
    "make",
    [
        lambda: GRID,
        lambda: GRID.T,
        lambda: GRID[::2, ::-3],
        lambda: GRID[:0],
        lambda: np.array(7),
        lambda: np.frombuffer(b"read-only", np.uint8),
        lambda: np.array(["a", None], object),
        lambda: np.arange(2_500_000),
    ],
    ids=["plain", "fortran", "strided", "empty", "scalar", "read-only", "objects", "20 MB"],
)
def test_arrays_arrive_equal_and_writable(ends, make):
    sender, receiver = ends
    array = make()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sender.send, encode({"pixels": array}))
        arrived = decode(receiver.receive())["pixels"]
    np.testing.assert_array_equal(arrived, array, strict=True)
    assert arrived.flags.writeable and arrived.flags.aligned


def test_pickling_copies_no_array_on_either_side():
    assert np.shares_memory(decode(encode([GRID]))[0], GRID)


def test_wait_tells_whether_a_message_has_come(ends):
    sender, receiver = ends
    assert not receiver.wait(0.01)
    sender.send(encode(None))
    assert receiver.wait(1e30)


def test_both_directions_notice_that_the_other_end_has_gone(ends):
    sender, receiver = ends
    sender.close()
    with pytest.raises(ChannelClosed):
        receiver.receive()
    with pytest.raises(ChannelClosed):
        receiver.send(encode(None))


def test_message_cut_short_is_not_delivered():
    left, right = socket.socketpair()
    with left:
        left.sendall((1).to_bytes(8, "little") + (100).to_bytes(8, "little") + b"half")
    with closing(Channel(right)) as receiver, pytest.raises(ChannelClosed):
        receiver.receive()
