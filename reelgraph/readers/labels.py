"""Class names, from a label file, from words between commas, or from a Python sequence."""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from reelgraph.readers.lines import DELIMITERS, Line, fold, not_utf8, place, read_lines, split_cells
from reelgraph.runtime.errors import UsageError, suggest

MAX_LABELS = 1_000_000

_log = logging.getLogger(__name__)
_FILE_NAME = re.compile(
    r"^(~|\.{0,2})/|[.,](txt|te?xt|tx|list|lst|csv|tsv|jsonl?|ya?ml|names|labels|xlsx?)$", re.IGNORECASE
)
_ID_FIRST = re.compile(rf'"?(?P<id>\d{{1,9}})"?(?:\s*[{DELIMITERS}]\s*|[:.)]?\s+)(?P<name>.+)')
_ID_LAST = re.compile(rf'(?P<name>.+)[{DELIMITERS}] *"?(?P<id>\d{{1,9}})"?')
_ID_COLUMNS = ("id", "classid", "labelid", "index", "idx")
_NAME_COLUMNS = ("name", "classname", "labelname", "displayname", "label", "labels", "class", "category")
_UNDECODED = re.compile("[\udc80-\udcff]")

_Class = tuple[str, int | None, str]
"""Where a class is written, its id if it has one, and its name."""


def read_labels(labels: str | os.PathLike[str] | Sequence[str]) -> tuple[str, ...]:
    """Return the class names in a file, in "words, between, commas" or in a sequence.

    A name's position is its class id. Files and sequences may repeat a name, as some models' classes do.
    """
    if not isinstance(labels, str | os.PathLike):
        return _checked(labels, "labels")
    given = os.fspath(labels)
    file = os.path.expanduser(given)  # noqa: PTH111 (pathlib raises on "~nobody")
    if os.path.lexists(file) or not isinstance(labels, str):
        return _checked(_read_file(file), given)
    return _checked(_split_typed(given), f"labels {given!r}")


def _checked(names: Iterable[object], where: str) -> tuple[str, ...]:
    checked = []
    for position, name in enumerate(names):
        if not isinstance(name, str) or not name.strip() or _UNDECODED.search(name):
            raise UsageError(f"{where}: label {position} is {name!r}; each label must be some text")
        checked.append(name.strip())
    if len(set(checked)) < 2:
        raise UsageError(
            f"{where}: at least two different labels are needed, since one alone always scores 100%; give "
            'words between commas ("surfing,cooking") or an existing file with one label a line'
        )
    return tuple(checked)


def _split_typed(text: str) -> list[str]:
    names = [name for name in split_cells(re.sub("[，、\r\n]", ",", text), ",") if name]
    folder, slash, _ = text.rpartition("/")
    if any(map(_FILE_NAME.search, [text, *names])) or (
        slash and "," not in folder and os.path.lexists(folder)
    ):
        siblings = [str(file) for file in Path(text).parent.glob("*") if _FILE_NAME.search(file.name)]
        hint = suggest(text, siblings[:20]) if siblings else "give a label file, or words between commas"
        raise UsageError(f"labels {text!r}: no such file; {hint}")
    for name, times in Counter(map(str.casefold, names)).items():
        if times > 1:
            raise UsageError(f"labels {text!r}: {name!r} is there twice, which would halve its score")
    return names


def _read_file(name: str) -> list[str]:
    lines = []
    for number, text in read_lines(name):
        if _UNDECODED.search(text):
            raise not_utf8(name, number)
        if number > MAX_LABELS:
            raise UsageError(f"{name}: more than the limit of {MAX_LABELS:,} lines; is it a label file?")
        lines.append((number, text))
    if name.lower().endswith(".json"):
        return _in_order_of_id(_from_json(name, lines))
    return _in_order_of_id(_from_table(name, lines) or _from_plain_lines(name, lines))


def _from_json(name: str, lines: Sequence[Line]) -> list[_Class]:
    try:
        value = json.loads("\n".join(text for _, text in lines))
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [(name, None, item) for item in value]
    if isinstance(value, dict):
        if all(key.isdecimal() and isinstance(item, str) for key, item in value.items()):
            return [(name, int(key), item) for key, item in value.items()]
        if all(isinstance(item, int) for item in value.values()):
            return [(name, item, key) for key, item in value.items()]
    raise UsageError(f'{name}: JSON labels must be ["name", ...], {{"0": "name", ...}} or {{"name": 0, ...}}')


def _from_table(name: str, lines: Sequence[Line]) -> list[_Class] | None:
    is_table = name.lower().endswith((".csv", ".tsv"))
    for index, (_, header) in enumerate(lines[:5]):
        for delimiter in ",\t;|":
            keys = [fold(cell) for cell in split_cells(header, delimiter)]
            id_at = next((keys.index(key) for key in _ID_COLUMNS if key in keys), None)
            name_at = next((keys.index(key) for key in _NAME_COLUMNS if key in keys), None)
            # In a text file, a lone "label" or "name" may well be a class.
            if name_at is not None and (is_table or id_at is not None):
                return [
                    _from_cells(place(name, number), split_cells(text, delimiter), len(keys), id_at, name_at)
                    for number, text in lines[index + 1 :]
                ]
    return None


def _from_cells(where: str, cells: list[str], width: int, id_at: int | None, name_at: int) -> _Class:
    if any(cells[width:]) or len(cells) <= max(name_at, id_at or 0):
        raise UsageError(
            f"{where}: {len(cells)} cells under a header of {width}; check its commas and quotes"
        )
    if id_at is None:
        return where, None, cells[name_at]
    if not re.fullmatch(r"\d{1,9}", cells[id_at]):
        raise UsageError(f"{where}: id {cells[id_at]!r} is not a whole number")
    return where, int(cells[id_at]), cells[name_at]


def _from_plain_lines(name: str, lines: Sequence[Line]) -> list[_Class]:
    texts = [(place(name, number), text.strip().rstrip(DELIMITERS)) for number, text in lines]
    for pattern in (_ID_FIRST, _ID_LAST):
        matches = [(where, pattern.fullmatch(text)) for where, text in texts]
        numbered = [(where, int(match["id"]), _unquote(match["name"])) for where, match in matches if match]
        bare = [where for where, match in matches if not match]
        if texts and pattern.fullmatch(texts[-1][1]) and _are_titles(matches, len(bare), len(numbered)):
            return list(numbered)
        if len(numbered) > max(2, len(bare)):
            raise UsageError(f"{bare[0]}: no id here, though most lines have one; {_ID_ADVICE}")
    return [(where, None, _unquote(text)) for where, text in texts]


def _are_titles(matches: Sequence[tuple[str, re.Match[str] | None]], bare: int, numbered: int) -> bool:
    """Say whether the lines without an id, if any, are only a heading above those that have one."""
    first = matches[bare][1]
    if not bare or first is None:
        return not bare
    # Only an id of 0 shows that no class has lost its id: "nobody", "1 person", "2 people" has no title.
    return int(first["id"]) == 0 and numbered > 1 and all(match for _, match in matches[bare:])


def _unquote(text: str) -> str:
    text = text.strip()
    if len(text) > 2 and text[0] + text[-1] in ('""', "''", "“”"):
        return text[1:-1].replace('""', '"')
    return text


_ID_ADVICE = "number every line from 0, or put quotes around names that begin with a number"


def _in_order_of_id(classes: Sequence[_Class]) -> list[str]:
    numbered = sorted((item for item in classes if item[1] is not None), key=lambda item: item[1] or 0)
    first = 1 if numbered and numbered[0][1] == 1 else 0
    for expected, (where, found, _) in enumerate(numbered, first):
        if found != expected:
            raise UsageError(f"{where}: id {found} where {expected} should come next; {_ID_ADVICE}")
    if first:
        where, _, name = numbered[0]
        _log.warning("%s: ids start at 1, but class_id counts from 0, so %r is class_id 0", where, name)
    return [name for _, _, name in numbered or classes]
