"""What the store refuses. Each message names the cause and the fix, and never a password."""


class StoreError(Exception):
    """The store cannot do what was asked."""


class MissingError(StoreError):
    """What was named does not exist."""


class UnavailableError(StoreError):
    """The database cannot be reached, read or written at present."""
