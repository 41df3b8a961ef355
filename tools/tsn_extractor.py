"""Save features as `reelgraph extract` does, with the flags of VideoTag's script of this name."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # A clone needs only the dependencies installed.

from reelgraph import cli
from reelgraph.jobs import console
from reelgraph.jobs.paddle_flags import translate_flags

if __name__ == "__main__":
    with console.command():
        arguments = translate_flags("extract", sys.argv[1:], __doc__)
    cli.app(arguments, prog_name="tsn_extractor.py")
