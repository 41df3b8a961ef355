"""Which context, if any, the calling thread belongs to."""

import threading
from typing import TYPE_CHECKING

from reelgraph.gl.driver import GlError

if TYPE_CHECKING:
    from reelgraph.gl.context import Context

this_thread = threading.local()


def current_context() -> "Context":
    """Return the context whose thread this is: in a calculator, the one that is its executor."""
    context: Context | None = getattr(this_thread, "context", None)
    if context is None:
        raise GlError(
            "this thread has no GL context; give the node an executor of type GlExecutor, "
            "or go through Context.run"
        )
    return context
