"""What the store refuses. Each message names the cause and the fix, and never a password."""


class StoreError(Exception):
    """The database cannot be reached, or cannot do what was asked. Nothing was changed."""
