"""The released name of `IndexedState`, for plugins that import it from here."""

from moorage.engine.indexed_state import IndexedState as World

__all__ = ["World"]
