"""The libraries that only an extra installs."""

from importlib.util import find_spec

from reelgraph.runtime.errors import UsageError


def require_extra(name: str, user: str, extra: str | None = None) -> None:
    """Raise `UsageError` unless the module `name` is installed. Its extra has its name by default."""
    if find_spec(name) is None:
        raise UsageError(f"{user} needs an extra; run: pip install 'reelgraph[{extra or name}]'")
