"""The exceptions for a caller's mistake."""


class CoveyError(ValueError):
    """Bad input or parameters. The message names the thing, the cause and the way out."""


class TooFewClusters(CoveyError):
    """`n_clusters` is more than the rows or the tree can give."""
