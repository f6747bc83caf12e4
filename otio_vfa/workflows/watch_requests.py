"""The requests that the Premiere panel leaves beside its exports in a watch directory.

The panel writes NAME.otio, and then NAME.request.json with an ID. NAME.reply.json repeats that ID,
so that the panel never takes the results of an earlier export for those of its own.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from otio_vfa.core.errors import InputError
from otio_vfa.core.schema import PanelKey
from otio_vfa.core.settings import Settings
from otio_vfa.core.text_files import read_bytes
from otio_vfa.formats.output_files import write_text
from otio_vfa.formats.premiere import format_transcript
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.marker_selection import build_ruler_markers
from otio_vfa.timeline.source_lines import collect_source_lines
from otio_vfa.workflows.annotated import Annotated

_TICKS_PER_SECOND = 254_016_000_000  # Premiere's unit, in which every frame has a whole length
_MAX_REQUEST_BYTES = 2**12


def get_request_path(source: Path) -> Path:
    """Return the path of the request for the timeline `source`, which may not exist."""
    return source.with_suffix(".request.json")


@dataclass(frozen=True)
class PanelRequest:
    request_id: str
    reply_path: Path

    @classmethod
    def read(cls, source: Path) -> "PanelRequest | None":
        """Return the request beside `source`, or None if there is no valid one."""
        if source.suffix != ".otio":
            return None
        try:
            request_id = json.loads(read_bytes(get_request_path(source), _MAX_REQUEST_BYTES))[
                PanelKey.ID
            ]
        except (InputError, ValueError, LookupError, TypeError, RecursionError):
            return None
        is_valid = isinstance(request_id, str) and request_id.isascii()
        return cls(request_id, source.with_suffix(".reply.json")) if is_valid else None

    def adapt_settings(self, settings: Settings) -> Settings:
        """The panel changes no clip, so its results must describe the timeline as it was exported."""
        return replace(settings, editor="premiere", fix_sync=False, fix_dubs=False, relink=False)

    def write_reply(
        self,
        status: Literal["working", "done", "failed"],
        messages: Sequence[str] = (),
        annotated: Annotated | None = None,
    ) -> None:
        """Write the reply, with the markers and transcripts of `annotated` if it is given."""
        reply: dict[str, Any] = {
            PanelKey.ID: self.request_id,
            PanelKey.STATUS: status,
            PanelKey.MESSAGES: list(messages),
        }
        if annotated:
            sources = collect_source_lines(flatten_timeline(annotated.timeline))
            reply[PanelKey.MARKERS] = _serialize_markers(annotated)
            reply[PanelKey.TRANSCRIPTS] = [
                {PanelKey.PATH: path, PanelKey.TEXT: format_transcript(lines)}
                for path, lines in sources.lines_by_path.items()
            ]
        write_text(json.dumps(reply), self.reply_path)


def _serialize_markers(annotated: Annotated) -> list[dict[str, str]]:
    """Ticks are strings, since JavaScript's numbers are exact only for the first ten hours."""
    return [
        {
            PanelKey.NAME: marker.name,
            PanelKey.COMMENTS: marker.note,
            PanelKey.COLOUR: marker.colour,
            PanelKey.START_TICKS: str(marker.frame * frame_ticks),
            PanelKey.DURATION_TICKS: str(marker.length * frame_ticks if marker.length > 1 else 0),
        }
        for results in annotated.timelines[:1]
        for frame_ticks in [round(_TICKS_PER_SECOND / results.timebase.rate)]
        for marker in build_ruler_markers(
            results, annotated.settings.markers, annotated.checked.reason
        )
    ]
