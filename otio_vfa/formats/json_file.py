"""The `json` export."""

import json

from otio_vfa.core.result_serialization import serialize_result
from otio_vfa.core.schema import JsonKey, ResultKey
from otio_vfa.core.settings import Settings
from otio_vfa.timeline.results import TimelineResults


def format_results(results: TimelineResults, settings: Settings) -> str:
    """Return each clip's result as in its metadata, but in seconds from the timeline's first frame."""
    timebase = results.timebase
    document = {
        JsonKey.TIMELINE: results.name,
        JsonKey.RATE: str(timebase.rate),
        JsonKey.START_TIMECODE: timebase.format_timecode(0),
        JsonKey.CLIPS: [
            {JsonKey.NAME: clip.name, ResultKey.TRACK: clip.track, **serialize_result(clip.result)}
            for clip in results.clips
        ],
    }
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"
