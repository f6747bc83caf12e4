"""Passages of annotated timelines, as `find` and a paper edit return them."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.timings import join_words
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.sentences import Sentence, SpokenWord, build_sentences


@dataclass(frozen=True)
class Hit:
    """An occurrence of a phrase, or a passage of a paper edit. Times are timeline seconds.

    Attributes:
        source: The annotated file.
        clip: The name of the clip that records the first word.
        line: The sentences that contain `text`.
        source_in: The source timecode of `start` in `clip`.
        source_out: The source timecode of `end`, in the clip that records the last word.
        similarity: 1 where `text` has the letters of the phrase, and less for a near match.
        pauses: The intervals without speech that end at `start` and start at `end`. They have
            no duration where other speech touches or overlaps the hit.
        cuts: The shot changes within `pauses`.
        is_stale: Its clips or their media have changed since they were analysed.
    """

    source: Path
    flat: FlatTimeline = field(repr=False)
    linker: Linker = field(repr=False)
    clip: str
    start: float
    end: float
    line: str
    text: str
    speaker: str | None
    source_in: str
    source_out: str
    similarity: float
    pauses: tuple[Interval[float], Interval[float]]
    cuts: tuple[float, ...]
    is_stale: bool = False

    def format_time(self, time: float) -> str:
        return self.flat.timebase.format_time(time)


class AnnotatedTimeline:
    """The sentences of one timeline in the file `source`."""

    def __init__(self, source: Path, flat: FlatTimeline, linker: Linker) -> None:
        self._source, self._flat, self._linker = source, flat, linker
        self.results = read_timeline_results(flat)
        self.sentences = build_sentences(self.results)
        intervals = sorted(
            [(word.start, word.end) for sentence in self.sentences for word in sentence.words]
            + [interval for clip in self.results.clips for interval in clip.result.unscripted]
        )
        audio_spans = (clip.time_map.span for clip in flat.clips if not clip.is_video)
        audio_boundaries = {float(time) for span in audio_spans for time in span}
        self._edits = sorted(audio_boundaries.intersection(self.results.cuts))  # of audio and video
        self._speech_starts = [start for start, _ in intervals]
        self._max_speech_ends = list(accumulate((end for _, end in intervals), max))

    def build_hit(
        self, words: Sequence[SpokenWord], sentences: Sequence[Sentence], similarity: float = 1.0
    ) -> Hit:
        """Return the hit for the consecutive `words`, which `sentences` contain."""
        start, end = compute_extent((word.start, word.end) for word in words)
        pauses, cuts = self._find_pauses(start, end), self.results.cuts
        # A word belongs to the clip that plays its midpoint, so an edit may remove one end of it.
        edits, first_word, last_word = self._edits, words[0], words[-1]
        head_edits = edits[
            bisect(edits, start) : bisect(edits, (first_word.start + first_word.end) / 2)
        ]
        tail_edits = edits[
            bisect(edits, (last_word.start + last_word.end) / 2) : bisect_left(edits, end)
        ]
        if head_edits:
            start = head_edits[-1]
            pauses = Interval(start, start), pauses[1]
        if tail_edits and end == last_word.end:
            end = tail_edits[0]
            pauses = pauses[0], Interval(end, end)
        return Hit(
            self._source,
            self._flat,
            self._linker,
            clip=words[0].clip.name,
            start=start,
            end=end,
            line=join_words([word for sentence in sentences for word in sentence.words]),
            text=join_words(words),
            speaker=sentences[0].speaker,
            source_in=words[0].clip.format_source_timecode(start),
            source_out=last_word.clip.format_source_timecode(min(last_word.end, end)),
            similarity=similarity,
            pauses=pauses,
            cuts=tuple(
                cut
                for pause in pauses
                for cut in cuts[bisect_left(cuts, pause.start) : bisect(cuts, pause.end)]
            ),
        )

    def _find_pauses(self, start: float, end: float) -> tuple[Interval[float], Interval[float]]:
        """The first and last pauses are bounded by the timeline, and not by other speech."""
        earlier_count = bisect_left(self._speech_starts, start)
        previous_end = self._max_speech_ends[earlier_count - 1] if earlier_count else -float("inf")
        next_index = bisect_left(self._speech_starts, end - 1e-6)
        next_start = (*self._speech_starts[next_index : next_index + 1], float("inf"))[0]
        if self._max_speech_ends[next_index - 1] > end + 1e-6:
            next_start = end
        return Interval(min(previous_end, start), start), Interval(end, max(next_start, end))
