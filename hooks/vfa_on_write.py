"""Annotates a timeline about to be written, if the argument `otio_vfa` is `write`."""

from typing import Any

from otio_vfa import plugins


def hook_function(in_timeline: Any, argument_map: dict[str, Any] | None = None) -> Any:
    return plugins.run_hook("write", in_timeline, argument_map or {})
