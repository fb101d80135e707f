"""Colors by role for the light and dark themes, based on the Okabe-Ito colorblind-safe palette."""

from functools import lru_cache
from typing import Literal

from regstudio.data.partitions import Partition
from regstudio.figures.spec import Symbol
from regstudio.training.run import Run

SERIES_COLORS = tuple(f"series{index}" for index in range(8))
LEVEL_COLORS = tuple(f"level{index}" for index in range(8))
LEVEL_SYMBOLS: tuple[Symbol, ...] = ("dot", "triangle", "square", "diamond", "down", "plus", "star")
"""Their count is coprime to that of `LEVEL_COLORS`, so 56 levels have distinct combinations."""
PARTITION_COLORS = {
    Partition.TRAIN: "point",
    Partition.VALIDATION: "validation",
    Partition.TEST: "test",
}
PARTITION_SYMBOLS: dict[Partition, Literal["dot", "triangle", "square"]] = {
    Partition.TRAIN: "dot",
    Partition.VALIDATION: "triangle",
    Partition.TEST: "square",
}

_ROLE_COLORS = {
    # role: (light, dark)
    "window": ("#f1f3f6", "#15181e"),
    "paper": ("#ffffff", "#1f242c"),
    "stripe": ("#f7f8fa", "#242a33"),
    "border": ("#dadfe7", "#39414e"),
    "grid": ("#edf0f4", "#2b323c"),
    "ink": ("#1b2230", "#e6e9ef"),
    "muted": ("#5b667a", "#a0aabb"),
    "faint": ("#98a1b1", "#697384"),
    "accent": ("#0072b2", "#4aa8e0"),
    "on_accent": ("#ffffff", "#0d1117"),
    "notice": ("#e5f1f9", "#1d3344"),
    "warning": ("#fdf1dc", "#43351a"),
    "error": ("#b3261e", "#ff8a80"),
    "point": ("#465266", "#b4bdcc"),
    "terrain": ("#46648f", "#7f9fce"),
    "target": ("#009e73", "#2fc79b"),
    "validation": ("#d98e00", "#f0b030"),
    "test": ("#b8559a", "#dc8cc0"),
    "negative": ("#d55e00", "#f0803c"),
    "series0": ("#0072b2", "#4aa8e0"),
    "series1": ("#d55e00", "#f0803c"),
    "series2": ("#7a52c7", "#a98cf0"),
    "series3": ("#3fa7e0", "#9bd6f7"),
    "series4": ("#cc79a7", "#e39cc4"),
    "series5": ("#8a6d1d", "#d4c04a"),
    "series6": ("#1f7a7a", "#5cc4c4"),
    "series7": ("#6b7280", "#9ca3af"),
    "level0": ("#0072b2", "#56b4e9"),
    "level1": ("#d55e00", "#d55e00"),
    "level2": ("#009e73", "#009e73"),
    "level3": ("#cc79a7", "#cc79a7"),
    "level4": ("#e69f00", "#f0e442"),
    "level5": ("#332288", "#6f6ff5"),
    "level6": ("#56b4e9", "#e69f00"),
    "level7": ("#222222", "#e6e9ef"),
}


@lru_cache(256)
def resolve_color(color: str, is_dark: bool = False) -> str:
    """Convert `color`, a role, a tint or "#rrggbb", to "#rrggbb"."""
    if "*" in color:
        role, opacity = color.split("*")
        paper, solid = (bytes.fromhex(resolve_color(name, is_dark)[1:]) for name in ("paper", role))
        channels = (round(a + float(opacity) * (b - a)) for a, b in zip(paper, solid, strict=True))
        return "#" + bytes(channels).hex()
    return _ROLE_COLORS[color][is_dark] if color in _ROLE_COLORS else color


def create_tint(role: str, opacity: float) -> str:
    """Return the opaque color that `role` has at `opacity` over the paper, in either theme."""
    return f"{role}*{opacity:.3f}"


def get_role_colors(is_dark: bool) -> dict[str, str]:
    return {role: colors[is_dark] for role, colors in _ROLE_COLORS.items()}


def get_series_color(index: int) -> str:
    return SERIES_COLORS[index % len(SERIES_COLORS)]


def get_run_color(run: Run) -> str:
    return run.color or get_series_color(run.number - 1)
