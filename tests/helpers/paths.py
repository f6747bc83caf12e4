"""Locations in the repository."""

from pathlib import Path

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden"
