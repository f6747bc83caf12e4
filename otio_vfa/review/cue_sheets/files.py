"""The cue sheet, retake lists and DAW markers of one timeline."""

from itertools import groupby
from operator import attrgetter

from otio_vfa.formats.cue_sheet import format_csv
from otio_vfa.review.cue_sheets import daw
from otio_vfa.review.cue_sheets.tables import (
    Retake,
    build_cue_table,
    build_retake_table,
    build_round_table,
    find_retakes,
)
from otio_vfa.review.cue_sheets.workbook import encode_workbook
from otio_vfa.timeline.cues import build_cues, merge_tracks
from otio_vfa.timeline.results import TimelineResults


def build_cue_sheet_files(results: TimelineResults) -> dict[str, bytes]:
    """Return the content of each file for `results`, by the suffix of its name."""
    tracks, cues, timebase = merge_tracks(results), build_cues(results), results.timebase
    cue_table = build_cue_table(results, tracks, cues)
    retakes = list(find_retakes(tracks, cues, timebase))
    get_character = attrgetter("character")
    retake_sheets = [
        (f"Retakes {character}", build_retake_table(list(group), timebase))
        for character, group in groupby(sorted(retakes, key=get_character), get_character)
    ]
    regions = list(map(_build_region, retakes))
    round_table = build_round_table(results)
    round_sheets = [("Round", round_table)] if round_table[1:] else []
    return {
        ".cues.csv": format_csv(cue_table).encode(),
        ".retakes.csv": format_csv(build_retake_table(retakes, timebase)).encode(),
        ".cues.xlsx": encode_workbook([("Cues", cue_table), *round_sheets, *retake_sheets]),
        ".retakes.mid": daw.encode_midi(regions),
        ".retakes.reaper.csv": daw.encode_reaper_csv(regions),
    } | ({".round.csv": format_csv(round_table).encode()} if round_sheets else {})


def _build_region(retake: Retake) -> daw.Region:
    status, colour = ("Retake", "C42F2F") if retake.is_decided else ("Review", "E0A100")
    name = " ".join(filter(None, [status, retake.cue.number, retake.cue.speaker, retake.track]))
    return daw.Region(
        *retake.cue.interval, f"{name}: {retake.note}" if retake.note else name, colour
    )
