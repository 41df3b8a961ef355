import pytest

from reelgraph import Registry, UsageError


def test_every_way_to_register_leaves_the_part_usable():
    parts = Registry("part")

    @parts.register
    def bare(): ...

    @parts.register()
    def called(): ...

    @parts.register("other name")
    def named(): ...

    assert parts.register(int) is int
    assert list(parts) == [("bare", bare), ("called", called), ("other name", named), ("int", int)]
    assert parts.get("called") is called and "bare" in parts and "named" not in parts and len(parts) == 4


def test_an_unknown_name_is_a_key_error_with_the_nearest_name():
    parts = Registry("reader")
    parts.register(int, name="video")
    with pytest.raises(KeyError, match=r"^reader 'vidoe' is unknown; did you mean 'video'\?$"):
        parts.get("vidoe")


def test_a_name_cannot_be_taken_by_another_part_but_a_notebook_cell_can_run_again():
    parts = Registry("part")
    for answer in (1, 2):

        @parts.register
        def part(answer=answer):
            return answer

    assert parts.get("part")() == 2
    with pytest.raises(UsageError, match="already registered"):
        parts.register(int, name="part")
