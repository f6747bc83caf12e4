"""Markers for sync scores and faults."""

from collections.abc import Collection, Iterator
from functools import partial

from otio_vfa.core.sync_results import GOOD_SCORE, POOR_SCORE, Finding, SyncLine
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.marker import Marker
from otio_vfa.timeline.results import TimelineResults

SINGLE_FRAME_KINDS = ("open_mouth", "silent_closure")


def build_sync_markers(results: TimelineResults, kinds: Collection[str]) -> Iterator[Marker]:
    """Yield track faults, and a marker per line if `kinds` has `sync`, or else per poor line."""
    line_kind = "sync" if "sync" in kinds else "faults"
    excluded_kinds = (*SINGLE_FRAME_KINDS, "slipped") if "auto" in kinds else ()
    for clip in results.clips:
        make_marker = partial(Marker.from_interval, results.timebase, clip=clip.index)
        for track in clip.result.sync:
            findings: list[tuple[Finding, str, str, tuple[str, ...]]] = []
            findings += [(fault, line_kind, "RED", ()) for fault in track.faults]
            findings += [(note, line_kind, "YELLOW", ()) for note in track.notes]
            for line in (line for line in track.lines if not line.is_fault):
                is_poor = line.score is not None and line.score < GOOD_SCORE
                is_explained = line.findings or any(
                    _contains_line(fault, line) for fault in track.faults
                )
                if line_kind == "sync" or (is_poor and not is_explained):
                    name = f"{track.track} {'n/a' if line.score is None else line.score}"
                    quotation = f' "{line.text}"' if line.text else ""
                    comment = " ".join(
                        [*describe_line(line, results.timebase), f"({name}{quotation})"]
                    )
                    colour = _get_score_colour(line.score)
                    yield make_marker(
                        line.start,
                        line.end,
                        name=name,
                        comment=comment,
                        colour=colour,
                        kind=line_kind,
                        cue_ids=line.cue_ids,
                    )
                # By default, a line that is in sync gets no marker for a single frame or a repair.
                line_findings = (
                    finding
                    for finding in line.findings
                    if is_poor or finding.kind not in excluded_kinds
                )
                findings += [
                    (finding, "faults", "RED" if is_poor else "YELLOW", line.cue_ids)
                    for finding in line_findings
                ]
            for finding, kind, colour, cue_ids in findings:
                name = f"{track.track} {finding.kind.replace('_', ' ')}"
                comment = f"{finding.text} ({track.track})"
                yield make_marker(
                    finding.start,
                    finding.end,
                    name=name,
                    comment=comment,
                    colour=colour,
                    kind=kind,
                    cue_ids=cue_ids,
                )


def _contains_line(fault: Finding, line: SyncLine) -> bool:
    return fault.start <= (line.start + line.end) / 2 < fault.end


def _get_score_colour(score: int | None) -> str:
    if score is None:
        return "BLUE"
    return "GREEN" if score >= GOOD_SCORE else "YELLOW" if score >= POOR_SCORE else "RED"


def describe_line(line: SyncLine, timebase: Timebase) -> list[str]:
    """Return sentences on the findings, rating and rank of `line`, which is in timeline time."""
    if line.score is None:
        return [str(line.reason) if line.is_fault else f"Not judged. {line.reason}"]
    notes = [
        f"{timebase.format_time(finding.start)} {finding.text}"
        if finding.kind in SINGLE_FRAME_KINDS
        else finding.text
        for finding in line.findings
    ]
    notes = notes or ["In sync." if line.score >= GOOD_SCORE else "Out of sync."]
    notes += [f"Rated {line.rating}."] if line.rating else []
    return notes + ([f"Ranks {line.rank[0]} of {line.rank[1]}."] if line.rank else [])
