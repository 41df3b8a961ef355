from tests.gl.kit import context, group

__all__ = ["context", "group"]
