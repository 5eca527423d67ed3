"""The one exception for a caller's mistake."""


class CoveyError(ValueError):
    """Bad input or parameters. The message names the thing, the cause and the way out."""
