"""Finds each clip's media. Arguments: `search` (directories), `path_map` (FROM=TO) and `base`."""

from typing import Any

from otio_vfa import plugins


def link_media_reference(in_clip: Any, media_linker_argument_map: dict[str, Any] | None) -> Any:
    return plugins.link_clip(in_clip, media_linker_argument_map or {})
