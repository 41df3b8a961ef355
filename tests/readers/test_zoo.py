import pytest

import reelgraph as rg


def test_a_registered_reader_gets_its_modes_options_and_entries(tmp_path):
    @rg.register_reader("paths")
    class PathReader(rg.DataReader):
        def create_reader(self):
            return rg.batch(lambda: (entry.path for entry in self.entries()), self.options.batch_size)

    (tmp_path / "a.list").write_text("a.mp4\nb.mp4\nc.mp4\n")
    cfg = rg.load_config({"reader": {"filelist": tmp_path / "a.list", "test": {"batch_size": 2}}})
    assert list(rg.get_reader("paths", "test", cfg)()) == [["a.mp4", "b.mp4"], ["c.mp4"]]
    assert list(rg.get_reader("paths", "test", cfg, batch_size=3)()) == [["a.mp4", "b.mp4", "c.mp4"]]


def test_unknown_names_and_modes_get_a_hint():
    with pytest.raises(rg.UsageError, match="did you mean 'video'"):
        rg.get_reader("videos", "train", rg.load_config())
    with pytest.raises(rg.UsageError, match="did you mean 'valid'"):
        rg.get_reader("video", "val", rg.load_config())
