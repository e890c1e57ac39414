"""Mistakes that a user can fix. Each message names the cause and the fix."""


class EqloopError(Exception):
    """The base of every error that is shown as one message, without a traceback."""


class SpecError(EqloopError):
    """campaign.toml is invalid, or an edit to it would change what stored rows mean."""


class TableError(EqloopError):
    """A file of measurements cannot be read, or can be read in more than one way."""


class EquationError(EqloopError, ValueError):
    """The text of an equation or condition is not allowed."""


class FitError(EqloopError, ValueError):
    """No equation can be fitted to these measurements with these settings."""


class DesignError(EqloopError):
    """No experiment meets the campaign's limits."""


class CampaignError(EqloopError):
    """The campaign cannot do this as it stands."""
