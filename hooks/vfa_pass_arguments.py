"""Forwards otio-vfa's hook arguments to the hook that runs after media is linked."""

from typing import Any

from otio_vfa import plugins


def hook_function(in_timeline: Any, argument_map: dict[str, Any] | None = None) -> Any:
    plugins.copy_hook_arguments(argument_map or {})
    return in_timeline
