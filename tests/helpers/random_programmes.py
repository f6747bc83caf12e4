"""Random programmes as noisy synthetic features, with edits that inject faults into their audio."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.features.records import AudioFeatures, FaceFeatures, VideoFeatures
from otio_vfa.features.spectrum import BAND_COUNT, HASH_BYTES
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE
from tests.helpers.synthetic_features import SAME_VISEME, FakeFeatureExtractor

DURATION = 50
TIMES = (np.arange(100 * DURATION) + 0.5) / 100
_CLASS_COUNT = len(PHONE_CLASSES)


@dataclass(frozen=True)
class Audio:
    """The content of each feature frame."""

    class_ids: np.ndarray
    levels_db: np.ndarray
    band_levels_db: np.ndarray
    hashes: np.ndarray

    def retime(self, source_times):
        """Return the audio at `source_times`, with silence outside the programme."""
        indices = np.where(source_times < DURATION, np.floor(100 * source_times), -1).clip(min=-1)
        silence = SILENCE, -120, 0, 0
        return Audio(
            *(
                np.append(array, np.full_like(array[:1], fill), axis=0)[indices.astype(int)]
                for array, fill in zip(vars(self).values(), silence, strict=True)
            )
        )

    def splice(self, other, mask):
        """Return this audio with `other` wherever `mask` is true."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Audio(*(np.where(mask, new.T, old.T).T for old, new in pairs))


def draw_phrases(rng, start=2.0):
    phrases = []
    while (end := start + rng.uniform(0.8, 3.5)) < DURATION - 1:
        phrases.append((start, end))
        start = end + rng.uniform(0.4, 1.2)
    return phrases


def make_mask(intervals):
    return np.any([(start <= TIMES) & (end > TIMES) for start, end in [(0, 0), *intervals]], axis=0)


def draw_audio(rng, phrases, level_db=-20.0):
    """Return random phones during `phrases`, in a new voice, over ambience."""
    phones = rng.integers(1, _CLASS_COUNT, len(TIMES)).repeat(rng.integers(5, 13, len(TIMES)))
    is_speech = make_mask(phrases)
    return Audio(
        np.where(is_speech, phones[: len(TIMES)], SILENCE),
        np.where(is_speech, level_db, level_db - 20),
        rng.normal(rng.normal(0, 5, BAND_COUNT), 3, (len(TIMES), BAND_COUNT)),
        rng.integers(0, 256, (len(TIMES), HASH_BYTES), np.uint8),
    )


def draw_dub(rng, original, phrases, shares_effects):
    """Return other phones near `phrases`. It may have a third of the hashes of `original`."""
    dub = draw_audio(rng, np.array(phrases) + rng.normal(0, 0.06, (len(phrases), 2)))
    is_shared = rng.random(dub.hashes.shape) < shares_effects / 3
    return replace(dub, hashes=np.where(is_shared, original.hashes, dub.hashes))


def _select_pauses(audio):
    is_pause = audio.levels_db < audio.levels_db.max() - 8
    return replace(audio, log_likelihood_ratios=audio.log_likelihood_ratios * is_pause[:, None])


class ProgrammeExtractor(FakeFeatureExtractor):
    """Its video has one close-up with noisy lips that speak `lip_audio`, and a cut at each of `cuts`.

    `viseme_ratios` are the lips' log-likelihood ratios of the spoken viseme and of the others.
    """

    def __init__(self, rng, lip_audio, cuts=(), viseme_ratios=(1.1, -1.2)):
        super().__init__()
        table = np.where(SAME_VISEME, *viseme_ratios)
        table[1:, SILENCE], table[SILENCE] = -2.5, [1.4] + [-2.5] * (_CLASS_COUNT - 1)
        noise = gaussian_filter1d(rng.standard_normal((len(TIMES), _CLASS_COUNT)), 4, axis=0)
        ratios = np.pad(table[lip_audio.class_ids] + 2 * noise, ((0, 0), (0, 1)))
        poses = np.tile([200, 200, 80, 0], (25 * DURATION, 1))
        face = FaceFeatures(0, ratios.astype(np.float32), poses, np.zeros((len(poses), 20, 2)))
        self._video, self._audio = (
            VideoFeatures((face,), tuple(round(25 * cut) for cut in cuts)),
            {},
        )
        self.language_identifier.error = "There is no language in random phones."

    def check_audio(self, original, *dubs, **settings):
        """Return the results of `original` and then of `dubs`."""
        self._audio = {f"A{index}": audio for index, audio in enumerate([original, *dubs], 1)}
        clips = [self.clip(track, track, 0, 0, DURATION) for track in ["V1", *self._audio]]
        return self.check(clips, dub=tuple(self._audio)[1:], **settings)

    def check_edit(self, original, *video_entries):
        """Return the result of `original`, as file A1, under video clips of (track, file, start, end)."""
        self._audio = {"A1": original}
        clips = [
            self.clip(track, name, start, start, end - start)
            for track, name, start, end in [*video_entries, ("A1", "A1", 0, DURATION)]
        ]
        return self.check(clips)[0]

    def _make_chunk(self, source, span, origin):
        chunk = super()._make_chunk(source, span, origin)
        return replace(chunk, load_pauses=lambda: _select_pauses(chunk.load()))

    def _make_features(self, source):
        if not isinstance(source, AudioRange):
            return _trim_video(self._video, source)
        audio = self._audio[source.path.name]
        table = np.where(np.eye(_CLASS_COUNT, _CLASS_COUNT + 1, dtype=bool), 3.8, -5.0)
        table[SILENCE, SILENCE] = 1.2
        return AudioFeatures(
            table[audio.class_ids], audio.levels_db, None, audio.hashes, audio.band_levels_db
        )


def _trim_video(video, source):
    if source.duration == DURATION:
        return video
    (face,), start, end = video.faces, source.start, source.start + source.duration
    frames = slice(round(25 * start), round(25 * end))
    ratios = face.log_likelihood_ratios[4 * frames.start : 4 * frames.stop]
    return VideoFeatures(
        (FaceFeatures(0, ratios, face.poses[frames], face.lip_landmarks[frames]),), ()
    )
