"""Synthetic features generated from known words, for testing the stages after extraction."""

from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from otio_vfa import Settings
from otio_vfa.alignment.labels import Labels
from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap, group_intervals_by_clip
from otio_vfa.core.interval import Interval, measure_overlap
from otio_vfa.core.media_ranges import AudioRange, VideoRange, get_recording
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.models import Models
from otio_vfa.features.records import AudioFeatures, FaceFeatures, VideoFeatures
from otio_vfa.features.store import ChunkIndex, FeatureChunk, FeatureStore
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE, VISEME_ID_BY_CLASS
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.workflows.analysis import analyse_edit_list, check_edit_list

SAME_VISEME = np.equal.outer(VISEME_ID_BY_CLASS, VISEME_ID_BY_CLASS)
FILE_DURATION_SECONDS = 600  # of each synthetic file
FAKE_LANGUAGES = (
    "bs",
    "de",
    "en",
    "es",
    "fr",
    "gl",
    "hr",
    "it",
    "ja",
    "mr",
    "nn",
    "no",
    "pt",
    "sr",
)

# A timed word has no language, so `make_timed_words` records it for the fake identifier.
_languages_by_word = defaultdict(set)


def _get_word_key(word):
    return word.text, tuple(phone.ipa for phone in word.phones)


def get_word_languages(word):
    return _languages_by_word[_get_word_key(word)]


def make_timed_words(text, start=0.5, language="en", pace=1.0):
    """Return timed words for `text`, beginning at `start` seconds, with a pause after each sentence."""
    words = []
    for token, phones in zip(text.split(), pronounce(text.split(), language), strict=True):
        timed_phones = []
        for phone in phones:
            duration = (0.11 if phone.is_vowel else 0.07) / pace
            timed_phones.append(TimedPhone(phone.ipa, start, start := start + duration))
        words.append(TimedWord(token, tuple(timed_phones)))
        _languages_by_word[_get_word_key(words[-1])].add(language[:2])
        start += 0.6 * (token[-1] in ".!?")
    return words


def _make_ratios(words, table):
    class_ids = Labels.from_words(words, 100 * FILE_DURATION_SECONDS).class_ids
    change = np.where(np.diff(class_ids, prepend=0) != 0, 2.0, -1.0)
    return np.column_stack([table[class_ids], change]).astype(np.float32)


def _make_audio_ratios(words):
    table = np.where(np.eye(len(PHONE_CLASSES), dtype=bool), 3.8, -5.0)
    table[SILENCE, SILENCE] = 1.2
    return _make_ratios(words, table)


def _make_lip_ratios(words):
    table = np.where(SAME_VISEME, 1.3, -1.5)
    table[1:, SILENCE], table[SILENCE] = -2.5, [1.4] + [-2.5] * (len(PHONE_CLASSES) - 1)
    return _make_ratios(words, table)


class FakeLanguageIdentifier:
    """A fake `LanguageIdentifier`. A language's probability follows the duration of its words."""

    def __init__(self):
        self.words_by_file, self.requested_windows = {}, {}
        self.error = None  # set it to a message to simulate an unavailable model

    def submit(self, audio, track_path, windows):
        self.requested_windows[track_path] = windows
        if self.error:
            return lambda: LanguageScores(error=self.error)
        scores = self.score_windows(audio, track_path, windows)
        return lambda: scores

    def score_windows(self, audio, track_path, windows):
        seconds = np.array([self._measure_seconds(audio, track_path, window) for window in windows])
        probabilities = seconds / seconds.sum(axis=1, keepdims=True)
        return LanguageScores(
            tuple(windows), FAKE_LANGUAGES, probabilities, np.full(len(windows), 40.0)
        )

    def _measure_seconds(self, audio, track_path, window):
        seconds = np.full(len(FAKE_LANGUAGES), 1e-3)
        for span, clip in audio.audio_tracks[track_path].clip_entries(
            Interval.from_seconds(*window)
        ):
            source_span = tuple(float(clip.time_map.to_source_time(time)) for time in span)
            for word in self.words_by_file[clip.source.path.name]:
                if overlap := measure_overlap((word.start, word.end), source_span):
                    languages = list(get_word_languages(word))
                    seconds += overlap * np.isin(FAKE_LANGUAGES, languages)
        return seconds


class FakeFeatureExtractor:
    """A fake `FeatureExtractor`. Its files are names, each registered with the words spoken in it."""

    def __init__(self):
        self.models, self._files, self._clip_indices = (
            Models.from_settings(Settings()),
            {},
            iter(range(10**6)),
        )
        self.transcriber, self.language_identifier = None, FakeLanguageIdentifier()
        self.voice_embedder = SimpleNamespace(submit=lambda sources: lambda: None)  # no model
        self.requested_ranges = set()  # every requested (clip, interval)

    def record(self, name, words=(), *, faces=None, scale=80, yaw=0, ambience=-60.0):
        """Register a file. `faces` lists each face's words; by default one face speaks `words`."""
        self.language_identifier.words_by_file[name] = words
        words_by_face = [words] if faces is None else faces
        self._files[name] = (
            _make_audio_ratios(words),
            [_make_lip_ratios(face_words) for face_words in words_by_face],
            (scale, yaw),
            ambience,
        )

    def clip(self, track, name, at, start, seconds, *, track_name=None, **fields):
        """Return a clip on `track` (V1, A2) at timeline time `at`: `seconds` of a file from `start`."""
        at, start, seconds = (Fraction(round(100 * time), 100) for time in (at, start, seconds))
        range_type = VideoRange if track[0] == "V" else AudioRange
        return MediaClip(
            index=next(self._clip_indices),
            name=name,
            track_name=track_name or track,
            track_path=(int(track[1:]),),
            time_map=TimeMap(Interval(at, at + seconds), start, Fraction(1)),
            source=range_type(Path(__file__).with_name(name), Fraction(0), start, seconds),
            **{"uses_full_media": False, "is_opaque": True, "transcript": None, "language": "en"}
            | fields,
        )

    def analyse(self, clips, **settings):
        return analyse_edit_list(
            make_edit_list(clips), Settings(**settings), self, ignore_progress
        ).clips

    def check(self, clips, **settings):
        run_settings = Settings(**settings)
        return check_edit_list(
            make_edit_list(clips), run_settings, self, ignore_progress, run_settings.sample
        ).tracks

    def extract(self, edit_list, requested, unplayed=()):
        by_clip = {
            clip: [self._make_chunk(clip.source, span, clip.span.start) for span in spans]
            for clip, spans in group_intervals_by_clip(requested).items()
        }
        self.requested_ranges |= {
            (clip, chunk.span) for clip, chunks in by_clip.items() for chunk in chunks
        }
        by_recording = defaultdict(list)
        for source in unplayed:
            span = Interval(source.start, source.start + source.duration)
            by_recording[get_recording(source)].append(self._make_chunk(source, span, span.start))
        return FeatureStore(edit_list, ChunkIndex(by_clip, by_recording), self.models.calibration)

    def prefetch(self, edit_list, requested):
        self.requested_ranges |= {
            (clip, span)
            for clip, spans in group_intervals_by_clip(requested).items()
            for span in spans
        }

    def _make_chunk(self, source, span, origin):
        features = self._make_features(source)
        return FeatureChunk(span, origin, lambda: features)

    def _make_features(self, source):
        audio_ratios, face_ratios, pose, ambience_db = self._files[source.path.name]
        frames = slice(int(100 * source.start), int(100 * (source.start + source.duration)))
        if isinstance(source, AudioRange):
            levels_db = np.where(audio_ratios[frames, SILENCE] < 0, -20.0, ambience_db)
            return AudioFeatures(audio_ratios[frames], levels_db)
        faces = (
            FaceFeatures(
                start_frame=0,
                log_likelihood_ratios=ratios[frames],
                poses=np.tile([300 * index + 200, 200, *pose], (source.frame_count, 1)),
                lip_landmarks=np.zeros((source.frame_count, 20, 2)),
            )
            for index, ratios in enumerate(face_ratios)
        )
        return VideoFeatures(tuple(faces), cut_frames=())


def make_edit_list(clips):
    video_clips = [clip for clip in clips if clip.is_video]
    audio_clips = [clip for clip in clips if not clip.is_video]
    return EditList(Timebase(Fraction(25)), video_clips, audio_clips, [])
