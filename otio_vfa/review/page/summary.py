"""The page's summary: each track's verdict and faults, and the best dub of each language."""

from typing import Any

from otio_vfa.core.sync_results import Finding, TrackSync
from otio_vfa.timeline.results import TimelineResults

_VERDICT_RANKS = {"pass": 2, "unchecked": 1, None: 1, "fail": 0}
_NO_VERDICT = "An earlier version annotated this timeline. Annotate it again for a verdict."


def build_summary(results: TimelineResults, tracks: dict[str, TrackSync]) -> dict[str, Any]:
    """Return the JSON values that summary.js displays."""
    timebase = results.timebase

    def serialize_finding(finding: Finding) -> dict[str, Any]:
        start, end = finding.start, finding.end
        return {
            "start": start,
            "end": end,
            "timecode": timebase.format_time(start),
            "text": finding.text,
        }

    return {
        "name": results.name,
        "seconds": results.duration,
        "timebase": {
            "rate": float(timebase.rate),
            "start": timebase.start,
            "dropFrame": timebase.drop_frame and timebase.supports_drop_frame,
        },
        "ticks": [timebase.format_time(results.duration * quarter / 4) for quarter in range(5)],
        "stale": [clip.result.stale for clip in results.clips if clip.result.stale],
        "best": _describe_best_dubs(tracks),
        "tracks": [
            {
                "name": name,
                "verdict": track.verdict,
                "sampled": track.is_sampled,
                "reason": track.why_unchecked if track.verdict else _NO_VERDICT,
                "score": track.score,
                "offsetMs": _find_offset_ms(results, track),
                "judged": round(track.judged_seconds),
                "spoken": round(sum(line.duration for line in track.lines if not line.is_fault)),
                "faults": list(map(serialize_finding, track.faults)),
                "notes": list(map(serialize_finding, track.notes)),
            }
            for name, track in tracks.items()
        ],
    }


def _find_offset_ms(results: TimelineResults, track: TrackSync) -> int | None:
    """Each video clip stores its own offset of `track`. Return that of the one judged for longest."""
    parts = (
        part
        for clip in results.clips
        for part in clip.result.sync
        if (part.track, part.track_id) == (track.track, track.track_id)
        if part.sound_late_ms is not None
    )
    return max(parts, key=lambda part: part.judged_seconds, default=track).sound_late_ms


def _describe_best_dubs(tracks: dict[str, TrackSync]) -> list[str]:
    """Return a sentence for each language. Dubs are ranked by verdict, then by score."""
    languages: dict[str, dict[str, tuple[int, int]]] = {}
    for name, track in tracks.items():
        if track.language and not track.is_original:
            ranks = languages.setdefault(track.language, {})
            if track.score is not None:
                ranks[name] = _VERDICT_RANKS[track.verdict], track.score
    sentences = []
    for language, ranks in languages.items():
        best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
        if not best:
            sentences.append(f"No dub in {language} could be judged.")
            continue
        comparison = f"of {len(ranks)}" if len(ranks) > 1 else "the only one judged"
        warning = " It fails." * (tracks[best[0]].verdict == "fail")
        sentences.append(f"Best dub in {language}: {' or '.join(best)} ({comparison}).{warning}")
    return sentences
