"""The errors that are Adjoin's. An error of the program itself is the one Python would raise."""


class AdjoinError(Exception):
    """Adjoin cannot do what was asked."""

    __module__ = "adjoin"


class UnsupportedError(AdjoinError):
    """The call reached Python that Adjoin cannot compile or differentiate."""

    __module__ = "adjoin"


class ActivityError(AdjoinError, TypeError):
    """An argument or a result cannot be differentiated in the way that was asked."""


class TapeError(AdjoinError, MemoryError):
    """The tape would pass its budget, or the machine's memory."""


class ShadowError(AdjoinError, ValueError):
    """A shadow, a tangent or a cotangent does not match its primal."""
