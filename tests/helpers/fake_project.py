"""A fake project: synthetic takes with transcripts, and the words that an edit of them plays."""

from dataclasses import dataclass
from fractions import Fraction

from otio_vfa import Settings
from otio_vfa.core.progress import ignore_progress
from otio_vfa.dialogue.language_segments import measure_language_seconds
from otio_vfa.engines.whisper_requests import WhisperResult
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.timeline.results import to_timeline_time
from otio_vfa.words import window_transcriber
from otio_vfa.workflows.analysis import analyse_edit_list
from tests.helpers.synthetic_features import (
    FakeFeatureExtractor,
    get_word_languages,
    make_edit_list,
    make_timed_words,
)


def get_midpoint(word):
    return (word.start + word.end) / 2


@dataclass(frozen=True)
class TimelineAnalysis:
    """The results of one analysis, in timeline time."""

    by_clip: dict
    tracks: list

    @property
    def lines(self):
        return sorted(
            (line for result in self.by_clip.values() for line in result.lines),
            key=lambda line: line.start,
        )

    @property
    def words(self):
        return sorted((word for line in self.lines for word in line.words), key=get_midpoint)

    @property
    def untimed(self):
        return [
            (line.text, line.reason) for result in self.by_clip.values() for line in result.untimed
        ]

    @property
    def unscripted(self):
        return [interval for result in self.by_clip.values() for interval in result.unscripted]


class FakeProject(FakeFeatureExtractor):
    """Its takes have a duration and a text, and its fake Whisper returns that text."""

    def __init__(self, directory, monkeypatch):
        super().__init__()
        self.speaker_identifier = None  # set it, and `voice_embedder`, to identify speakers
        self.words, self.durations, self._directory = {}, {}, directory
        monkeypatch.setattr(window_transcriber, "_run_whisper", self._transcribe)
        self.whisper_requests = []  # the source range and the candidate languages of each

    def add_take(self, name, spoken, **options):
        """`spoken` is a text, or words with their times."""
        self.words[name] = words = make_timed_words(spoken) if isinstance(spoken, str) else spoken
        self.durations[name] = round(words[-1].end + 0.5, 1)
        self.record(name, words, **options)

    def clip(self, track, name, at=0, start=0, seconds=None, **fields):
        media_duration = Fraction(round(100 * self.durations[name]), 100)
        seconds = self.durations[name] - start if seconds is None else seconds
        return super().clip(
            track, name, at, start, seconds, media_duration=media_duration, **fields
        )

    def make_linked_clips(self, name, *times, **fields):
        return [self.clip(track, name, *times, **fields) for track in ("V1", "A1")]

    def write_transcript(self, text, take=None, suffix=".txt"):
        """Write `text`, and return the `--transcript` value for `take`, or for the whole timeline."""
        (path := self._directory / f"{take or 'script'}{suffix}").write_text(text, "utf-8")
        return f"{take}={path}" if take else str(path)

    def run_analysis(self, clips, *texts, **settings):
        analysis = analyse_edit_list(
            make_edit_list(clips),
            Settings(transcript=texts, **settings),
            self,
            ignore_progress,
            self.speaker_identifier,
        )
        by_clip = {
            clip: to_timeline_time(analysis.clips[clip.index], clip.time_map)
            for clip in clips
            if clip.index in analysis.clips
        }
        return TimelineAnalysis(by_clip, analysis.tracks)

    def get_played_words(self, clips):
        """Return the words whose midpoints the audio clips among `clips` play, in timeline time."""
        shifted_words = (
            (clip, word.shift_times(float(clip.time_map.to_timeline_time(0))))
            for clip in clips
            if not clip.is_video
            for word in self.words[clip.name]
        )
        return sorted(
            (
                word
                for clip, word in shifted_words
                if clip.span.start <= get_midpoint(word) < clip.span.end
            ),
            key=get_midpoint,
        )

    def _transcribe(self, requests, features, transcriber):
        """Like Whisper, it loses the words that are not in the language that it decodes in."""
        return [self._transcribe_window(*request, features) for request in requests]

    def _transcribe_window(self, window, candidates, needs_scores, features):
        run = window.run
        self.whisper_requests.append((run.source_range.to_floats(), candidates))
        scores = self.language_identifier.score_windows(
            features, run.clip.track_path, window.language_windows
        )
        seconds = measure_language_seconds(scores)
        language = max(candidates or ("en", *seconds), key=lambda code: seconds.get(code, 0))
        texts = (
            word.text
            for word in self.words[run.clip.name]
            if run.source_range.start <= get_midpoint(word) < run.source_range.end
            if language in get_word_languages(word)
        )
        return WhisperResult(
            " ".join(texts), language
        ), scores if needs_scores else LanguageScores()
