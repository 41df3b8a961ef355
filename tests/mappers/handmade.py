"""Streams that cameras and old encoders write, but that no encoder in PyAV does."""

import re
from fractions import Fraction

import av
import numpy as np

from tests.media import picture, write_video


def golomb(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def to_bytes(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def nal_unit(header, bits):
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", to_bytes(bits + "1"))


def h264_parameters(fields):
    """Main profile, 64x64, with nothing said of how far frames are reordered."""
    sequence = f"{77:08b}{0:08b}{30:08b}" + "".join(map(golomb, [0, 0, 0, 2, 2])) + "0" + golomb(3)
    sequence += (golomb(1) + "00" if fields else golomb(3) + "1") + "100"
    return nal_unit(0x67, sequence) + nal_unit(0x68, "11" + "00" + "111" + "000" + "111" + "100")


def h264_slice(kind, frame_number, order, luma, field):
    """Raw samples, except that the last block of a P or B picture comes from the pictures around it."""
    bits = golomb(0) + golomb("PBI".index(kind)) + golomb(0) + f"{frame_number % 16:04b}"
    bits += "" if field is None else f"1{field}"
    bits += (golomb(0) if kind == "I" else "") + f"{order % 64:06b}"
    bits += {"I": "00", "P": "000", "B": "1000"}[kind] + golomb(0) + golomb(1)
    blocks = luma.reshape(-1, 16, 4, 16).swapaxes(1, 2).reshape(-1, 256)
    for block in blocks if kind == "I" else blocks[:-1]:
        bits += {"I": golomb(25), "P": "1" + golomb(30), "B": "1" + golomb(48)}[kind]
        bits += "0" * (-len(bits) % 8) + "".join(f"{value:08b}" for value in block) + "10000000" * 128
    return nal_unit({"I": 0x65, "P": 0x41, "B": 0x01}[kind], bits + ("" if kind == "I" else golomb(1)))


def write_h264(path, gops, *, fields=False, split=False):
    """Write GOPs such as "IBBP", as frames or as fields, which `split` gives a packet each."""
    packets, first = [], 0
    for gop in gops:
        anchors = [i for i, kind in enumerate(gop) if kind != "B"]
        references = 0
        for i in sorted(range(len(gop)), key=lambda i: (min(a for a in anchors if a >= i), gop[i] == "B")):
            luma = picture(first + i, (64, 64))[..., 0]
            parts = [h264_slice(gop[i], references, 2 * i, luma, None)]
            if fields:
                kinds = gop[i], gop[i].replace("I", "P")
                parts = [h264_slice(kinds[f], references, 2 * i + f, luma[f::2], f) for f in (0, 1)]
            parts[0] = (b"" if i else h264_parameters(fields)) + parts[0]
            for f, data in enumerate(parts if split else [b"".join(parts)]):
                packets.append((data, 2 * (first + i) + f + 2, not i and not f))
            references += gop[i] != "B"
        first += len(gop)
    with av.open(path, "w") as container:
        stream = container.add_mux_stream("h264", 25, width=64, height=64)
        for place, (data, pts, is_keyframe) in enumerate(packets):
            packet, duration = av.Packet(data), 1 if split else 2
            packet.pts, packet.dts, packet.duration = pts, place * duration, duration
            packet.time_base, packet.is_keyframe, packet.stream = Fraction(1, 50), is_keyframe, stream
            container.mux(packet)
    return path


def rewrite(source, target, change):
    """Copy a video, replacing the list of its packets' bytes by what `change` makes of it."""
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0], opaque=True)
        packets = [packet for packet in reader.demux(video=0) if packet.size]
        for old, data in zip(packets, change([bytes(packet) for packet in packets]), strict=True):
            packet = av.Packet(data)
            packet.pts, packet.dts, packet.duration, packet.time_base = (
                old.pts,
                old.dts,
                old.duration,
                old.time_base,
            )
            packet.is_keyframe, packet.stream = old.is_keyframe, stream
            writer.mux(packet)
    return target


# An MPEG-4 P-picture at 30 frames a second that says it is not coded.
REPEAT = b"\0\0\1\xb6" + to_bytes("01" + "01" + "00000" + "1" + "0" + "01111")


def write_packed_mpeg4(path, b_frames):
    """As DivX does it: each B-frame comes one packet early, and a stand-in fills the gap after the last."""

    def pack(packets):
        is_b = [data[4] >> 6 == 2 and data[3] == 0xB6 for data in packets] + [False]
        for i, data in enumerate(packets):
            following = packets[i + 1] if is_b[i + 1] else b""
            data = (following or REPEAT) if is_b[i] else data + following
            yield re.sub(b"(?<=\0\0\1\xb2)Lavc[0-9.]+", b"DivX503b1393p", data)

    source = write_video(path.with_name("unpacked.avi"), 61, codec="mpeg4", options={"bf": b_frames})
    return rewrite(source, path, pack)


def write_repeating_mpeg4(path, repeats):
    """As Xvid does it where nothing moves: these packets say only that they have no picture."""
    source = write_video(path.with_name(f"whole{path.suffix}"), codec="mpeg4")
    return rewrite(
        source, path, lambda packets: [REPEAT if i in repeats else d for i, d in enumerate(packets)]
    )


def write_with_palette(path):
    """Uncompressed frames of one byte a pixel. Only the first packet carries the colours."""
    palette = np.random.default_rng(0).integers(0, 256, (256, 4), np.uint8)
    with av.open(path, "w") as container:
        stream = container.add_stream("rawvideo", 30, width=64, height=48, pix_fmt="pal8")
        for number in range(20):
            frame = av.VideoFrame.from_ndarray((picture(number)[..., 0].copy(), palette), "pal8")
            container.mux(stream.encode(frame))
    return path
