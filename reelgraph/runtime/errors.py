"""The error for mistakes that the user can mend, and the hint that goes with a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """Something that the user gave is wrong. The message says where, what and what to do.

    The command line prints it without a traceback and exits with 2.
    """


def suggest(name: str, valid: Iterable[str], *, prefix: str = "") -> str:
    """Return "did you mean ...?" with the nearest valid name, or list them all if none is near."""
    by_folded = {option.casefold(): option for option in valid}
    if near := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"did you mean {prefix + by_folded[near[0]]!r}?"
    if not by_folded:
        return "there are none to choose from"
    return "choose from " + ", ".join(sorted(by_folded.values()))
