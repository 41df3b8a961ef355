"""A script that exports small seeded Paddle models, or calls them as layers. tests/paddle_kit.py runs it."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional


def weights(layer, *shape):
    values = np.random.default_rng(shape).normal(size=shape).astype("f4") / math.sqrt(shape[0])
    return layer.create_parameter(shape, default_initializer=nn.initializer.Assign(values))


class Clips(nn.Layer):
    """Every pixel of every input has a weight of its own, so that any change of order shows."""

    def __init__(self, shapes, activated):
        super().__init__()
        self.activated = activated
        self.matrices = nn.ParameterList([weights(self, math.prod(shape), 6) for shape in shapes])

    def forward(self, inputs):
        logits = inputs[0].flatten(1) @ self.matrices[0]
        if len(inputs) > 1:
            logits += inputs[1].flatten(1) @ self.matrices[1]
        return functional.softmax(logits) if self.activated else logits


class Frames(nn.Layer):
    """VideoTag's extractor in small: `[videos, segments, 3, height, width]` to `[videos, segments, 12]`."""

    def __init__(self, shape):
        super().__init__()
        self.side = shape[-1]
        self.convolution, self.norm = nn.Conv2D(3, 4, 5, stride=4, padding=2), nn.BatchNorm2D(4)
        self.matrix = weights(self, 4 * (self.side // 4) ** 2, 12)

    def forward(self, inputs):
        x = functional.relu(self.norm(self.convolution(inputs[0].reshape([-1, 3, self.side, self.side]))))
        return (x.flatten(1) @ self.matrix).reshape([paddle.shape(inputs[0])[0], -1, 12])


class AttentionLstm(nn.Layer):
    def __init__(self, shape, activated):
        super().__init__()
        self.activated = activated
        self.embed, self.lstm = nn.Linear(shape[-1], 8), nn.LSTM(8, 5, direction="bidirect")
        self.attend = nn.Linear(10, 1)
        self.head = nn.Sequential(
            nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 16), nn.Tanh(), nn.Linear(16, 9)
        )

    def forward(self, inputs):
        steps, _ = self.lstm(paddle.tanh(self.embed(inputs[0])))
        logits = 8 * self.head((steps * functional.softmax(8 * self.attend(steps), axis=1)).sum(1))
        return functional.sigmoid(logits) if self.activated else logits


def build(kind, *shapes):
    paddle.seed(1)
    if kind == "frames":
        layer = Frames(shapes[0])
    elif kind.startswith("lstm"):
        layer = AttentionLstm(shapes[0], activated=kind == "lstm")
    else:
        layer = Clips(shapes, activated=kind == "probabilities")
    layer.eval()
    return layer


def export(folder, requests):
    for name, (kind, *shapes) in requests.items():
        names = ["slow_input", "fast_input"] if len(shapes) > 1 else ["image"]
        specs = [paddle.static.InputSpec([None, *s], name=n) for s, n in zip(shapes, names, strict=True)]
        static = paddle.jit.to_static(build(kind, *shapes), input_spec=[specs], full_graph=True)
        paddle.jit.save(static, str(folder / name))
        (folder / f"{name}.request").write_text(json.dumps([kind, *shapes]))


def call(folder, names):
    for number, name in enumerate(names):
        layer = build(*json.loads((folder / f"{name}.request").read_text()))
        inputs = [paddle.to_tensor(each[None]) for each in np.load(folder / f"call{number}.npz").values()]
        np.save(folder / f"answer{number}.npy", layer(inputs).numpy()[0])


if __name__ == "__main__":
    {"export": export, "call": call}[sys.argv[1]](Path(sys.argv[2]), json.loads(sys.argv[3]))
