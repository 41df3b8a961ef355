"""The `reelgraph` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Fast batch video tagging and training-data preprocessing.",
    epilog="Exit status: 0 all done, 1 some rows are errors, 2 could not start or go on, 130 interrupted.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, show_default=False)


Inputs = Annotated[
    list[str] | None, Argument(help="Videos, folders of videos, or file lists.", metavar="INPUT")
]
GraphFile = Annotated[str, Argument(help="A graph, or a config that has one.", metavar="GRAPH.yaml")]
Config = Annotated[str, Option(help="A YAML file, or a shipped recipe's name.", metavar="FILE_OR_NAME")]
Output = Annotated[
    str | None,
    _option("Write JSON Lines here. The same command continues it later.", "FILE", "--output", "-o"),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output instead of continuing it.")]
Workers = Annotated[int | None, _option("Decoding processes. Default: one for each core.", "N")]
Timeout = Annotated[float | None, _option("The time allowed for one file. Default: by its size.", "SECONDS")]
Sets = Annotated[list[str] | None, _option("Replace a config value; may be repeated.", "KEY=VALUE", "--set")]
Labels = Annotated[
    str | None, _option("Words between commas, or a file of them. Default: Kinetics-400.", "FILE_OR_LIST")
]
Device = Annotated[
    str | None, _option("Where the model runs. Default: a GPU if there is one.", "auto|cpu|gl|gl:N")
]
Shard = Annotated[str | None, _option("Take only part I of N, from 0, for a job array.", "I/N")]
Ray = Annotated[bool, Option("--ray", help="Run on the Ray cluster at $RAY_ADDRESS, or else a local one.")]
Results = Annotated[str, Argument(help="The JSON Lines that a job wrote.", metavar="RESULTS")]
OtherInputs = Annotated[
    list[str] | None,
    _option("The job's inputs, if they are not where it had them; may be repeated.", "INPUT", "--input"),
]
Replace = Annotated[bool, Option("--overwrite", help="Replace the output.")]
Profile = Annotated[bool, Option("--profile", help="Print each stage's time, and name the bottleneck.")]
Trace = Annotated[str | None, _option("As --profile, and write a trace that Perfetto opens.", "FILE")]


class Per(StrEnum):
    frame = "frame"
    video = "video"


class Drawing(StrEnum):
    mermaid = "mermaid"
    dot = "dot"


@app.command()
def tag(
    inputs: Inputs = None,
    config: Config = "xclip_k400",
    labels: Labels = None,
    top_k: Annotated[int | None, _option("Tags for each video. Default: 5.", "K")] = None,
    output: Output = None,
    save_dir: Annotated[str | None, _option("Also write VideoTag's file for each video.", "FOLDER")] = None,
    overwrite: Overwrite = False,
    device: Device = None,
    workers: Workers = None,
    snap: Annotated[bool, Option("--snap", help="Take each segment's quickest frame to decode.")] = False,
    window: Annotated[float | None, _option("Also tag each stretch of this length.", "SECONDS")] = None,
    stride: Annotated[
        float | None, _option("The step between windows. Default: their length.", "SECONDS")
    ] = None,
    timeout: Timeout = None,
    shard: Shard = None,
    ray: Ray = False,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Tag videos. Without --output, a terminal gets a table and a pipe gets JSON Lines.

    For more speed and slightly other scores, add --snap or --set model.precision=int8.
    """
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.jobs.save_dir import SaveDirJob
        from reelgraph.jobs.tag import TagJob

        flags = {"top_k": top_k, "device": device, "snap": snap or None, "window": window, "stride": stride}
        cfg = _config(config, sets, workers=workers, timeout=timeout, **flags)
        job = TagJob(inputs or None, cfg, labels, profiler).spread(shard, ray)
        sys.exit(console.show(SaveDirJob(job, save_dir) if save_dir else job, output, overwrite=overwrite))


@app.command()
def extract(
    output: Annotated[
        str, _option("The folder for the files. The same command continues it.", "FOLDER", "--output", "-o")
    ],
    inputs: Inputs = None,
    config: Config = "extract",
    per: Annotated[
        Per, Option(help="Save a vector for each sampled frame, or one for the video.")
    ] = Per.frame,
    overwrite: Overwrite = False,
    device: Device = None,
    workers: Workers = None,
    window: Annotated[float | None, _option("Sample each stretch of this length apart.", "SECONDS")] = None,
    stride: Annotated[
        float | None, _option("The step between windows. Default: their length.", "SECONDS")
    ] = None,
    timeout: Timeout = None,
    shard: Shard = None,
    ray: Ray = False,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Save each video's features as a .npy file. They are ResNet-50's, or those of any config's model."""
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.jobs.extract import ExtractJob

        cfg = _config(
            config, sets, workers=workers, timeout=timeout, device=device, window=window, stride=stride
        )
        job = ExtractJob(inputs or None, cfg, per.value, profiler).spread(shard, ray)
        sys.exit(console.show(job, output, overwrite=overwrite))


@app.command()
def check(
    inputs: Inputs = None,
    config: Config = "xclip_k400",
    quick: Annotated[bool, Option("--quick", help="Decode only the frames that tagging would.")] = False,
    output: Output = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    timeout: Timeout = None,
    shard: Shard = None,
    ray: Ray = False,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Find unreadable, damaged and short videos. It also sums up codecs, sizes and durations."""
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.jobs.check import CheckJob

        cfg = _config(config, sets, workers=workers, timeout=timeout)
        job = CheckJob(inputs or None, cfg, quick, profiler).spread(shard, ray)
        sys.exit(console.show(job, output, overwrite=overwrite))


@app.command()
def prepare(
    output: Annotated[
        str,
        _option("A new or empty folder. The same command continues it later.", "FOLDER", "--output", "-o"),
    ],
    inputs: Inputs = None,
    config: Config = "xclip_k400",
    short_side: Annotated[int | None, _option("Shrink frames to this. Default: 256.", "PIXELS")] = None,
    clip_seconds: Annotated[float | None, _option("Cut videos into clips this long.", "SECONDS")] = None,
    crf: Annotated[float | None, _option("Lower is larger and more faithful. Default: 20.", "1-51")] = None,
    gop: Annotated[int | None, _option("Frames from one keyframe to the next. Default: 4.", "N")] = None,
    shard_mb: Annotated[float | None, _option("Start a new shard past this. Default: 500.", "MB")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    timeout: Timeout = None,
    shard: Shard = None,
    ray: Ray = False,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Rewrite a dataset to load several times as fast. The folder of tar shards then serves as a list."""
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.jobs.prepare import PrepareJob

        cfg = _config(config, sets, workers=workers, timeout=timeout)
        form = {"short_side": short_side, "clip_seconds": clip_seconds, "crf": crf, "gop": gop}
        job = PrepareJob(inputs or None, cfg, profiler, shard_mb=shard_mb, **form).spread(shard, ray)
        sys.exit(console.show(job, output, overwrite=overwrite))


@app.command()
def join(
    shards: Annotated[list[str], Argument(help="The output of each --shard.", metavar="RESULTS")],
    output: Annotated[str, _option("Write all their rows here.", "FILE", "--output", "-o")],
    inputs: OtherInputs = None,
    overwrite: Replace = False,
) -> None:
    """Join a job array's outputs in input order. It makes sure that no row is missing."""
    from reelgraph.jobs import console

    with console.command():
        from reelgraph.jobs.join import join

        count = join(shards, output, inputs=inputs, overwrite=overwrite)
        console.say(f"Joined {count:,} row(s) into {output}")


@app.command()
def report(
    results: Results,
    output: Annotated[
        str | None, _option("Default: beside the results.", "FILE.html", "--output", "-o")
    ] = None,
    strips: Annotated[str, Option(help="Show the frames of this many videos.", metavar="N|all")] = "500",
    inputs: OtherInputs = None,
    root: Annotated[str | None, _option("Where a list's videos are now.", "FOLDER")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that is not a report.")] = False,
    workers: Workers = None,
    timeout: Timeout = None,
) -> None:
    """Write a page for looking through results. It works offline, and shows each video's frames."""
    from reelgraph.jobs import console

    with console.command():
        from reelgraph.jobs.report import report

        how: dict[str, Any] = {
            "strips": strips,
            "overwrite": overwrite,
            "workers": workers,
            "timeout": timeout,
        }
        console.say(f"Wrote {report(results, output, inputs=inputs, root=root, **how).as_uri()}")


@app.command()
def export(
    results: Results,
    output: Annotated[str, _option("Its ending chooses the format.", "FILE.csv|.parquet", "--output", "-o")],
    long: Annotated[bool, Option("--long", help="Give each tag a record, instead of columns.")] = False,
    overwrite: Replace = False,
) -> None:
    """Write results as CSV or Parquet. The CSV is safe to open in a spreadsheet."""
    from reelgraph.jobs import console

    with console.command():
        from reelgraph.jobs.export import export

        count = export(results, output, long=long, overwrite=overwrite)
        console.say(f"Wrote {count:,} record(s) to {output}")


@app.command()
def live(
    source: Annotated[
        str,
        Argument(help="A camera's number, a stream's URL, or a file to play in real time.", metavar="SOURCE"),
    ],
    config: Config = "live",
    labels: Labels = None,
    top_k: Annotated[int | None, _option("Tags to draw. Default: 3.", "K")] = None,
    output: Annotated[str | None, _option("Write the labelled video here.", "FILE", "--output", "-o")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output.")] = False,
    show: Annotated[bool | None, Option(help="Show a window. Default: if there is no --output.")] = None,
    device: Device = None,
    window: Annotated[float | None, _option("How far back the model looks. Default: 3.", "SECONDS")] = None,
    rate: Annotated[float | None, _option("The most model runs in a second. Default: 10.", "N")] = None,
    timeout: Annotated[
        float, Option(help="Give up on a source that is silent this long.", metavar="SECONDS")
    ] = 10,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Tag a camera, a stream or a file in real time. Tags are drawn on every frame, and printed."""
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.jobs.live import LiveJob, show_live

        cfg = _config(config, sets, top_k=top_k, device=device)
        where: dict[str, Any] = {"output": output, "overwrite": overwrite, "show": show}
        job = LiveJob(source, cfg, labels, profiler, window=window, rate=rate, timeout=timeout, **where)
        sys.exit(show_live(job))


@app.command()
def doctor() -> None:
    """Show the GPUs, codecs, engines and CPU budget found here."""
    from reelgraph.jobs import console

    with console.command():
        from reelgraph.jobs.doctor import report

        for line in report():
            typer.echo(line)


@app.command()
def run(
    graph: GraphFile,
    side_packets: Annotated[
        list[str] | None,
        _option("Give an input side packet; may be repeated.", "NAME=VALUE", "--side-packet"),
    ] = None,
    sets: Sets = None,
    profile: Profile = False,
    trace: Trace = None,
) -> None:
    """Run a calculator graph. The packets of its output streams are printed as JSON Lines."""
    from reelgraph.jobs import console

    with console.command(), console.profiling(profile, trace) as profiler:
        from reelgraph.config.yaml_text import read_assignment
        from reelgraph.jobs.run_graph import run_graph

        given = dict(map(read_assignment, side_packets or ()))
        run_graph(_config(graph, sets), given, console.print_row, profiler)


@app.command()
def draw(
    graph: GraphFile,
    format: Annotated[Drawing, Option(help="Mermaid, or Graphviz's DOT.")] = Drawing.mermaid,
    sets: Sets = None,
) -> None:
    """Print a calculator graph as a diagram."""
    from reelgraph.jobs import console

    with console.command():
        from reelgraph.graph import draw
        from reelgraph.jobs.run_graph import graph_of

        typer.echo(draw(graph_of(_config(graph, sets)), format.value), nl=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"reelgraph {version('reelgraph')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def _config(source: str, sets: list[str] | None, **flags: Any) -> Any:
    from reelgraph.config.checking import ConfigError
    from reelgraph.jobs.recipe import load_with_flags
    from reelgraph.runtime.errors import UsageError

    try:
        return load_with_flags(source, sets or (), **flags)
    except ConfigError as error:
        if error.origin or flags.get(name := error.key.partition(".")[2]) is None:
            raise
        raise UsageError(f"--{name.replace('_', '-')} {error.problem}") from None


def main() -> None:
    app(prog_name="reelgraph")
