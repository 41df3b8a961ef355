"""Tag the videos of a file list, as `reelgraph tag` does, with the flags of VideoTag's script."""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # A clone needs only the dependencies installed.

from reelgraph import cli


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Every option of `reelgraph tag` works here too.", allow_abbrev=False
    )
    parser.add_argument("--config", default="xclip_k400", help="a YAML file, or a shipped recipe's name")
    parser.add_argument("--filelist", help="a file list or a folder; default: the config's reader.filelist")
    parser.add_argument("--output", help="write JSON Lines here; the same command continues it later")
    options, others = parser.parse_known_args()
    ours = [f"--config={options.config}"]
    if options.filelist:
        ours.append(f"--set=reader.filelist={json.dumps(options.filelist, ensure_ascii=False)}")
    if options.output:
        ours.append(f"--output={options.output}")
    cli.app(["tag", *ours, *others], prog_name="infer.py")


if __name__ == "__main__":
    main()
