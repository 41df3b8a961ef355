"""The rules are those of Detectron2's `@configurable`."""

import pytest
from omegaconf import OmegaConf

from reelgraph import configurable

CFG = OmegaConf.create({"width": 1, "height": 2})


class Box:
    @configurable
    def __init__(self, width: int, height, depth=3):
        """A box."""
        self.sizes = (width, height, depth)

    @classmethod
    def from_config(cls, cfg):
        return {"width": cfg.width, "height": cfg.height}


class ScaledBox(Box):
    @configurable
    def __init__(self, scale, **sizes):
        super().__init__(**sizes)
        self.scale = scale

    @classmethod
    def from_config(cls, cfg, percent):
        return super().from_config(cfg) | {"scale": percent / 100}


class OldBox(Box):
    def __init__(self, config, colour):
        super().__init__(config)
        self.colour = colour


@configurable(from_config=lambda cfg, factor: {"width": cfg.width * factor, "height": cfg.height})
def area(width, height=10, unit="m"):
    return width * height, unit


def test_plain_arguments_work_as_if_undecorated():
    assert Box(4, height=5).sizes == (4, 5, 3)
    assert vars(ScaledBox(2, width=4, height=5)) == {"sizes": (4, 5, 3), "scale": 2}
    assert area(2) == (20, "m")
    assert (Box.__init__.__doc__, Box.__init__.__annotations__) == ("A box.", {"width": int})


def test_a_config_is_given_first_or_by_keyword():
    assert Box(CFG).sizes == Box(cfg=CFG).sizes == (1, 2, 3)


def test_extra_arguments_go_to_from_config_where_it_names_them_and_otherwise_override():
    for box in (ScaledBox(CFG, 50, depth=9, width=7), ScaledBox(CFG, percent=50, depth=9, width=7)):
        assert vars(box) == {"sizes": (7, 2, 9), "scale": 0.5}
    assert area(CFG, factor=3, height=5, unit="ft") == (15, "ft")
    assert area.from_config(CFG, 2) == {"width": 2, "height": 2}


def test_from_config_with_var_keywords_gets_them_all():
    class Open(Box):
        @classmethod
        def from_config(cls, cfg, **given):
            return {"width": given.pop("side"), "height": cfg.height, **given}

    assert Open(CFG, side=8, depth=9).sizes == (8, 2, 9)


def test_an_undecorated_subclass_can_hand_its_config_up():
    assert vars(OldBox(CFG, "red")) == {"sizes": (1, 2, 3), "colour": "red"}


@pytest.mark.parametrize("call", [lambda: Box(CFG, 5), lambda: Box(CFG, colour=1), lambda: area(CFG)])
def test_arguments_that_nothing_takes_or_gives_are_type_errors(call):
    with pytest.raises(TypeError):
        call()


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({}, AttributeError, "needs a from_config"),
        ({"from_config": lambda self, cfg: {}}, TypeError, "must be a classmethod"),
        ({"from_config": classmethod(lambda cls, config: {})}, TypeError, "must be named 'cfg'"),
    ],
)
def test_a_badly_written_class_is_explained(members, error, message):
    def __init__(self): ...

    with pytest.raises(error, match=message):
        type("Bad", (), members | {"__init__": configurable(__init__)})(CFG)


def test_a_bare_decorator_on_a_function_is_explained():
    with pytest.raises(TypeError, match="give from_config="):
        configurable(lambda width: width)
