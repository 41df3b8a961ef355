"""The recipes that ship with reelgraph; `--config` takes their names."""
