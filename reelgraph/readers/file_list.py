"""A file list on disk: its entries, and where the files that it names are."""

import os
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reelgraph.readers.columns import Columns
from reelgraph.readers.entry import Entry
from reelgraph.readers.lines import place, read_lines
from reelgraph.readers.list_forms import HEADER_WITHIN_LINES, choose_form
from reelgraph.runtime.errors import UsageError
from reelgraph.runtime.files import same_file

LIST_SUFFIXES = (".txt", ".list", ".lst", ".csv", ".tsv", ".jsonl", ".ndjson", ".json")


class FileList:
    """A list, whatever its name. Making one checks its header; each iteration streams it from the top."""

    def __init__(
        self, name: str, *, root: str | os.PathLike[str] | None = None, columns: Columns | None = None
    ) -> None:
        self.name = name
        if Path(name).is_fifo() or Path(name).is_char_device():
            raise UsageError(
                f"{name}: is a pipe or a device, but inputs are read more than once; save it as a file "
                "(a list as .txt) and give that"
            )
        self._folders = _folders_to_search(name, root)
        head = list(islice(read_lines(name), HEADER_WITHIN_LINES + 1))
        if head:
            self._form = choose_form(name, head[:HEADER_WITHIN_LINES], columns or Columns(), self._exists)
        if not head or not list(self._form.rows(head)):
            raise UsageError(f"{name}: the list names no videos")

    def __iter__(self) -> Iterator[Entry]:
        for number, row in self._form.rows(read_lines(self.name)):
            where = place(self.name, number)
            path, labels, start, end, error = self._form.parse(row)
            file, *others = self._locate(path)
            if others and not error and not same_file(file, others[0]):
                error = f"{path!r} could be {file} or {others[0]}; choose with --set reader.root=FOLDER"
            yield Entry(
                path or where, file, labels, start, end, where, error and f"{where}: {error}", self.name
            )

    def count(self) -> int:
        """Return the number of entries, without looking for their files."""
        return sum(1 for _ in self._form.rows(read_lines(self.name)))

    def _locate(self, path: str) -> list[str]:
        """Return the files that a path could mean; if none exists, the first place that was tried."""
        spellings = [path]
        if "\\" in path or not path.isascii():
            # Lists travel: Windows writes backslashes, and macOS stores accents apart from their letters.
            forward = path.replace("\\", "/")
            spellings += [
                forward,
                unicodedata.normalize("NFC", forward),
                unicodedata.normalize("NFD", forward),
            ]
        for spelling in dict.fromkeys(spellings):
            files = self._places(spelling)
            if len(files) == len(spellings) == 1:
                return files
            if found := list(filter(os.path.exists, files)):
                return found
        return self._places(path)[:1]

    def _exists(self, path: str) -> bool:
        return any(map(os.path.exists, self._locate(path)))

    def _places(self, path: str) -> list[str]:
        # Plain strings: pathlib would take longer than all the rest of reading a line.
        if path.startswith("/"):
            return [path]
        if path.startswith("~/"):
            return [f"{Path.home()}{path[1:]}"]
        return [f"{folder}/{path}" for folder in self._folders]


def _folders_to_search(name: str, root: str | os.PathLike[str] | None) -> list[str]:
    if root is None:
        beside, here = str(Path(name).absolute().parent), str(Path.cwd())
        return [here] if same_file(beside, here) else [beside, here]
    folder = Path(root).expanduser().absolute()
    if not folder.is_dir():
        raise UsageError(f"config key 'reader.root' is {os.fspath(root)!r}, which is not a folder")
    return [str(folder)]
