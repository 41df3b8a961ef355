"""Draws the clips that `make demo` tags, into examples/clips. A graph of two nodes encodes them."""

import math
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import reelgraph as rg

WIDTH, HEIGHT, RATE, SECONDS = 320, 240, 24, 3
WHITE, BLACK = (255, 255, 255), (20, 20, 20)


def backdrop(top, bottom):
    return np.ascontiguousarray(np.linspace(top, bottom, HEIGHT).astype(np.uint8)[:, None].repeat(WIDTH, 1))


def around(centre, radius, turns):
    angle = 2 * math.pi * turns
    return round(centre[0] + radius * math.sin(angle)), round(centre[1] - radius * math.cos(angle))


def ball(t):
    image = backdrop((200, 220, 240), (240, 240, 230))
    cv2.rectangle(image, (0, 205), (WIDTH, HEIGHT), (170, 120, 70), -1)
    x, y, radius = round(90 + 45 * t), round(172 - 120 * abs(math.sin(math.pi * t))), 34
    cv2.circle(image, (x, y), radius, (235, 110, 30), -1, cv2.LINE_AA)
    for across in (radius, radius * 2 // 3, 0):
        cv2.ellipse(image, (x, y), (across, radius), 90 * t, 0, 360, BLACK, 2, cv2.LINE_AA)
    return image


def clock(t):
    image, centre = backdrop((150, 170, 160), (110, 130, 125)), (WIDTH // 2, HEIGHT // 2)
    cv2.circle(image, centre, 100, WHITE, -1, cv2.LINE_AA)
    cv2.circle(image, centre, 100, BLACK, 6, cv2.LINE_AA)
    for hour in range(1, 13):
        x, y = around(centre, 80, hour / 12)
        cv2.putText(image, str(hour), (x - 6 * len(str(hour)), y + 6), 0, 0.55, BLACK, 2, cv2.LINE_AA)
    for length, turns, colour, width in (
        (42, 0.84, BLACK, 6),
        (64, 0.16, BLACK, 4),
        (70, t / 6, (210, 0, 0), 2),
    ):
        cv2.line(image, centre, around(centre, length, turns), colour, width, cv2.LINE_AA)
    return image


def fireworks(t):
    image, rng = backdrop((0, 0, 12), (15, 15, 50)), np.random.default_rng(1)
    for colour in ((255, 90, 70), (255, 220, 90), (110, 200, 255), (190, 255, 140)):
        centre, age = rng.integers((70, 60), (250, 150)), (t / 1.5 + rng.random()) % 1
        for turns, speed in rng.uniform((0, 30), (1, 85), (90, 2)):
            ends = (around(centre, speed * math.sqrt(age) * part, turns) for part in (0.7, 1))
            cv2.line(image, *ends, colour, 1, cv2.LINE_AA)
    return image


def snow(t):
    image = backdrop((25, 40, 80), (110, 135, 175))
    cv2.ellipse(image, (160, 250), (260, 55), 0, 0, 360, (240, 245, 255), -1, cv2.LINE_AA)
    for x in (70, 130, 240):
        for y in (120, 140, 160):
            cv2.fillPoly(
                image, [np.array([(x, y), (x - y // 6, y + 45), (x + y // 6, y + 45)])], (20, 70, 45)
            )
    for x, y, size in np.random.default_rng(2).uniform((0, 0, 1), (WIDTH, HEIGHT, 3.5), (220, 3)):
        place = round(x + 6 * math.sin(2 * t + y)), round(y + 25 * size * t) % HEIGHT
        cv2.circle(image, place, int(size), WHITE, -1, cv2.LINE_AA)
    return image


def frames(draw):
    return (rg.Packet(draw(i / RATE), i * 1_000_000 // RATE) for i in range(RATE * SECONDS))


def write_clips():
    """Draw the clips that are not there yet, and return the paths of all."""
    source = {"calculator": "ReaderSourceCalculator", "input_side_packet": "READER:frames"}
    writer = {"calculator": "VideoWriterCalculator", "input_side_packet": "PATH:path"}
    graph = rg.CalculatorGraph(
        {"node": [source | {"output_stream": "rgb"}, writer | {"input_stream": "rgb"}]}
    )
    folder = Path(__file__).resolve().with_name("clips")
    clips = {folder / f"{draw.__name__}.mp4": draw for draw in (ball, clock, fireworks, snow)}
    for path, draw in clips.items():
        if not path.exists():
            graph.run({"frames": partial(frames, draw), "path": path})
    return list(clips)


if __name__ == "__main__":
    write_clips()
