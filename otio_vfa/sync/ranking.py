"""Ranking of each line among its dubs, or else among its takes."""

from bisect import bisect
from collections import defaultdict
from dataclasses import replace

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import measure_overlap
from otio_vfa.core.sync_results import SyncLine, TrackSync
from otio_vfa.language.normalization import normalize_words

_MIN_TAKE_WORDS = 3  # two occurrences of "Yes." are not two takes


def rank_lines(tracks: dict[TrackPath, TrackSync]) -> dict[TrackPath, TrackSync]:
    """Return `tracks` with each line's `rank` set. A dub is never ranked against the original."""
    takes = defaultdict(list)
    for track in tracks.values():
        for line in (line for line in track.lines if line.score is not None):
            takes[track.is_original, _normalize_text(line)].append(line)

    def add_rank(line: SyncLine, track: TrackSync) -> SyncLine:
        other_dubs = (
            dub
            for dub in tracks.values()
            if dub is not track and not (dub.is_original or track.is_original)
        )
        competitors = [match for dub in other_dubs if (match := _find_overlapping_line(line, dub))]
        if not competitors and len(words := _normalize_text(line)) >= _MIN_TAKE_WORDS:
            competitors = [take for take in takes[track.is_original, words] if take is not line]
        if line.score is None or not competitors:
            return line
        better_count = sum(
            _get_sort_key(competitor) > _get_sort_key(line) for competitor in competitors
        )
        return replace(line, rank=(better_count + 1, len(competitors) + 1))

    return {
        track_path: replace(track, lines=tuple(add_rank(line, track) for line in track.lines))
        for track_path, track in tracks.items()
    }


def _find_overlapping_line(line: SyncLine, track: TrackSync) -> SyncLine | None:
    """Return the scored line of `track` that has the longest overlap with `line`, if any."""

    def compute_overlap(candidate: SyncLine) -> float:
        return measure_overlap((line.start, line.end), (candidate.start, candidate.end))

    index = bisect(track.lines, line.start, key=lambda candidate: candidate.start)
    neighbours = track.lines[max(index - 1, 0) : index + 2]
    candidates = (neighbour for neighbour in neighbours if neighbour.score is not None)
    return max(filter(compute_overlap, candidates), key=compute_overlap, default=None)


def _normalize_text(line: SyncLine) -> tuple[str, ...]:
    return tuple(normalize_words(line.text))


def _get_sort_key(line: SyncLine) -> tuple[int, float]:
    return line.score or 0, line.agreement or 0
