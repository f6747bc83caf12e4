"""The package index and proxies of uv and conda, whose settings pip does not read."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path

import yaml

_READ_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError)


def read_installer_environment() -> dict[str, str]:
    """Return the environment variables that give pip uv's default index and conda's proxy."""
    values = {"PIP_INDEX_URL": _read_uv_index(), "PIP_PROXY": _read_conda_proxy()}
    return {name: value for name, value in values.items() if value and isinstance(value, str)}


def _read_uv_index() -> str | None:
    if url := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        name, separator, rest = url.partition("=")  # it may have the form NAME=URL
        return rest if separator and ":" not in name else url
    variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    default_path = Path(os.environ.get(variable) or "~/.config", "uv", "uv.toml").expanduser()
    with suppress(*_READ_ERRORS):
        path = Path(os.environ.get("UV_CONFIG_FILE") or default_path)
        config = tomllib.loads(path.read_text("utf-8"))
        urls = (index["url"] for index in config.get("index", []) if index.get("default"))
        return next(urls, config.get("index-url"))
    return None


def _read_conda_proxy() -> str | None:
    with suppress(*_READ_ERRORS):
        path = Path(os.environ.get("CONDARC") or "~/.condarc").expanduser()
        return yaml.safe_load(path.read_text("utf-8"))["proxy_servers"]["https"]
    return None
