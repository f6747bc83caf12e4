"""Writes otio-vfa's results. OTIO loads this file once for each format, under that adapter's name."""

from pathlib import Path
from typing import Any

from otio_vfa import plugins

_FORMAT_NAME = __name__.rpartition(".vfa_")[2].replace("_", "-")


def write_to_string(input_otio: Any, **settings: Any) -> str:
    return plugins.export_to_string(input_otio, _FORMAT_NAME, settings)


def write_to_file(input_otio: Any, filepath: str, **settings: Any) -> str:
    plugins.export_to_file(input_otio, Path(filepath), _FORMAT_NAME, settings)
    return filepath
