import pytest

from reelgraph.readers.class_ids import ClassIds
from reelgraph.readers.inputs import Entry
from reelgraph.runtime.errors import UsageError

NAMES = ("abseiling", "air_drumming", "cat", "tench, a fish", "007", "twin", "twin", "last")


def entry(*labels):
    return Entry("a.mp4", "/a.mp4", labels, where="train.list, line 212")


@pytest.mark.parametrize(
    ("labels", "options", "ids"),
    [
        (["3"], {}, (3,)),
        (["3.0"], {}, (3,)),
        (["8"], {"first_id": 1}, (7,)),
        (["Air", "Drumming"], {}, (1,)),
        (["tench, a fish"], {}, (3,)),
        (["300", "0"], {"label_form": "frames"}, (0,)),
        (["0", "3"], {"label_form": "multi"}, (0, 3)),
        (["0;3"], {"label_form": "multi"}, (0, 3)),
        (["cat", "abseiling"], {"label_form": "multi"}, (2, 0)),
        (["air drumming, cat"], {"label_form": "multi"}, (1, 2)),
        ([], {"label_form": "multi"}, ()),
    ],
)
def test_labels_become_ids_from_zero(labels, options, ids):
    assert ClassIds(NAMES, **options)(entry(*labels)) == ids


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["seven"], {}, "label 'seven' is not a number or one of the 8 class names"),
        (["8"], {}, "label 8 is out of range; ids run from 0 to 7"),
        (["-1"], {}, "label -1 is out of range"),
        (["0"], {"first_id": 1}, "label 0 is out of range; ids run from 1 to 8"),
        (["3", "0"], {}, "'3 0' could be several labels, or a frame count and a label"),
        (["3"], {"label_form": "frames"}, "expected a frame count and a label"),
        (["twin"], {}, r"label 'twin' could be any of the classes \[5, 6\]"),
        (["007"], {}, r"label '007' could be any of the classes \[4, 7\]"),
        ([], {}, "'a.mp4' has no label"),
    ],
)
def test_a_label_in_doubt_is_refused_with_its_line(labels, options, message):
    with pytest.raises(UsageError, match=f"train.list, line 212: {message}"):
        ClassIds(NAMES, **options)(entry(*labels))


def test_without_names_only_numbers_are_labels():
    assert ClassIds()(entry("399")) == (399,)
    with pytest.raises(UsageError, match="no class names are given"):
        ClassIds()(entry("cat"))


def test_a_list_with_no_zero_must_say_where_its_ids_start():
    from_one = [entry("2"), entry("1")]
    with pytest.raises(UsageError, match=r"lowest label in the list is 1.*reader\.first_id=1"):
        ClassIds(NAMES).of_list(from_one)
    assert ClassIds(NAMES, first_id=1).of_list(from_one) == [(1,), (0,)]
    assert ClassIds(NAMES, first_id=0).of_list(from_one) == [(2,), (1,)]


@pytest.mark.parametrize(("labels", "ids"), [(["2", "0"], [(2,), (0,)]), (["cat"], [(2,)])])
def test_a_list_with_a_zero_or_with_names_needs_no_option(labels, ids):
    assert ClassIds(NAMES).of_list(map(entry, labels)) == ids


def test_a_misspelt_label_form_is_refused():
    with pytest.raises(UsageError, match="did you mean 'frames'"):
        ClassIds(label_form="frame")
