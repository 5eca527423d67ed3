"""The colours and file formats of pictures. Light to import, unlike Matplotlib."""

from pathlib import Path

from covey.core.errors import CoveyError

ISLANDS = "Similar clusters lie near each other; the gaps are not to scale"
NOISE_COLOR = "#b8bcc2"
PALETTE = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#17becf", "#e377c2"),
    *("#bcbd22", "#8c564b", "#2b3a9c", "#f2b701", "#00876c", "#c2187a", "#7fb3f0"),
    *("#8fd14f", "#ff8a80", "#5e2d91"),
)


def picture_format(path: Path) -> str:
    """Return the format that a picture's name gives, or refuse the name."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "jpg", "jpeg", "svg", "pdf"):
        raise CoveyError(
            f"Cannot tell how to draw {path}. End its name with .png, .jpg, .svg or .pdf."
        )
    return kind
