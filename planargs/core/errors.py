"""The one error that users see."""


class PlanargsError(Exception):
    """A problem that the user can mend. The message names the cause and the remedy."""
