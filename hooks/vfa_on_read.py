"""Annotates a timeline that has been read, if the argument `otio_vfa` is `read`."""

from typing import Any

from otio_vfa import plugins


def hook_function(in_timeline: Any, argument_map: dict[str, Any] | None = None) -> Any:
    return plugins.run_hook("read", in_timeline, argument_map or {})
