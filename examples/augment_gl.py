"""Sends augmented batches through a graph whose shaders scale, crop, flip and normalise them.

The workers only decode, and draw each clip's geometry. The result is compared with the CPU's.
"""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from clips import write_clips

import reelgraph as rg
from reelgraph import gl

GRAPH = {
    "max_queue_size": 2,
    "executor": [{"name": "gpu", "type": "GlExecutor"}],
    "node": [
        {
            "calculator": "ReaderSourceCalculator",
            "input_side_packet": "READER:reader",
            "output_stream": "batch",
        },
        {"calculator": "ClipsCalculator", "input_stream": "batch", "output_stream": "clips"},
        {
            "calculator": "ImageToTensorCalculator",
            "executor": "gpu",
            "input_stream": "clips",
            "input_side_packet": "MODEL:model",
            "output_stream": "tensor",
        },
        {
            "calculator": "WithLabels",
            "executor": "gpu",
            "input_stream": ["tensor", "batch"],
            "output_stream": "pair",
        },
    ],
}


@rg.register_calculator
def WithLabels(tensor: gl.Buffer, batch: list) -> tuple:
    return tensor.read(), batch.labels


def gl_batches(cfg):
    """Yield one epoch of float32 `[clips, frames, height, width, 3]`, with labels."""
    options = cfg.reader
    model = SimpleNamespace(
        input=rg.InputSpec(options.num_frames, options.crop_size, options.mean, options.std)
    )
    graph = rg.CalculatorGraph(GRAPH)
    pairs = graph.add_output_stream_poller("pair", max_queue_size=2)
    graph.start_run({"reader": rg.get_reader("video", "train", cfg, planes=True), "model": model})
    with graph:
        yield from (packet.value for packet in pairs)


def main(filelist):
    filelist.write_text("".join(f'"{path}" {label}\n' for label, path in enumerate(write_clips())))
    cfg = rg.load_config(
        "train_tsn", [("reader.filelist", filelist), "reader.batch_size=2", "reader.layout=thwc"]
    )
    for (pixels, labels), on_cpu in zip(gl_batches(cfg), rg.get_reader("video", "train", cfg)(), strict=True):
        levels = np.abs((pixels - on_cpu.pixels) * list(cfg.reader.std) * 255).mean()
        print(f"labels {labels.tolist()}, {pixels.dtype} {pixels.shape}, {levels:.2f} levels from the CPU's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "clips.list")
