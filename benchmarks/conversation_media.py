"""Conversations that are assembled from recordings of single people, and flattened into one file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from scipy.signal import welch

from benchmarks.common import FRAME_RATE, WORK_DIRECTORY, run_ffmpeg, write_wav
from benchmarks.rooms import add_noise, apply_tone_curve, simulate_room
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.language.normalization import normalize_word
from otio_vfa.media.encoding import encode_media
from otio_vfa.training.corpus import Recording
from otio_vfa.training.recording_analysis import read_waveform

PANEL_PIXELS = 240  # each person is shown in a square of this size; a frame has room for two
FRAME_SAMPLES = SAMPLE_RATE // FRAME_RATE
TURN_SECONDS = (1, 6)
MAX_TURN_COUNT = 7  # of one person
OFF_SCREEN_FRACTION = 1 / 3
SENTENCE_END_FRACTION = 0.75  # of the turns; the text runs on over the other changes of speaker


@dataclass(frozen=True, eq=False)
class Turn:
    recording: Recording
    frames: range
    tokens: tuple[str, ...]

    @property
    def speaker(self) -> str:
        return self.recording.speaker

    @property
    def samples(self) -> slice:
        return slice(self.frames.start * FRAME_SAMPLES, self.frames.stop * FRAME_SAMPLES)


def iter_turns(recording: Recording, rng: np.random.Generator) -> Iterator[Turn]:
    """Divide `recording` into turns of random length, preferably in pauses."""
    words, tokens = recording.words, _restore_punctuation(recording)
    pauses = [after.start - before.end for before, after in pairwise(words)]
    pauses, start_index, start = [*pauses, 0.6], 0, max(words[0].start - 0.15, 0)
    while start_index < len(words):
        target = start + rng.uniform(*TURN_SECONDS)
        index = max(
            range(start_index, len(words)),
            key=lambda index: min(pauses[index], 0.6) - 0.3 * abs(words[index].end - target),
        )
        end = words[index].end + min(pauses[index] / 2, 0.15)
        frames = range(round(start * FRAME_RATE), round(end * FRAME_RATE))
        yield Turn(recording, frames, tuple(tokens[start_index : index + 1]))
        start_index, start = index + 1, end + max(pauses[index] - 0.3, 0)


def _restore_punctuation(recording: Recording) -> list[str]:
    tokens, written = [word.text for word in recording.words], (recording.text or "").split()
    matcher = SequenceMatcher(
        None, *(list(map(normalize_word, text)) for text in (tokens, written))
    )
    for index, written_index, count in matcher.get_matching_blocks():
        tokens[index : index + count] = written[written_index : written_index + count]
    return tokens


def plan_conversation(
    recordings: Sequence[Recording], speaker_count: int, rng: np.random.Generator
) -> list[Turn]:
    """Return the turns of `speaker_count` random speakers, in a random order."""
    recordings_by_speaker = defaultdict(list)
    for recording in recordings:
        recordings_by_speaker[recording.speaker].append(recording)
    turns = []
    for speaker in rng.choice(sorted(recordings_by_speaker), speaker_count, replace=False):
        order = rng.permutation(recordings_by_speaker[speaker])
        turns += [turn for recording in order for turn in iter_turns(recording, rng)][
            :MAX_TURN_COUNT
        ]
    return list(rng.permutation(turns))


def write_text(turns: Sequence[Turn], rng: np.random.Generator) -> str:
    """Return the words of `turns` on one line, with no names."""
    return " ".join(
        " ".join(turn.tokens).rstrip(".,?! ") + "." * (rng.random() < SENTENCE_END_FRACTION)
        for turn in turns
    )


load_waveform = cache(read_waveform)


def mix_audio(turns: Sequence[Turn], is_disguised: bool, rng: np.random.Generator) -> np.ndarray:
    """Return the audio of `turns`, each at the same level.

    If `is_disguised`, each recording's long-term spectrum is made the same, each turn gets another
    microphone and room, and one noise covers the recordings' own.
    """
    recordings = dict.fromkeys(turn.recording for turn in turns)
    waveforms = {recording: load_waveform(recording) for recording in recordings}
    if is_disguised:
        spectra = {key: welch(value, SAMPLE_RATE, nperseg=32) for key, value in waveforms.items()}
        levels_db = {key: 10 * np.log10(power / power.sum()) for key, (_, power) in spectra.items()}
        target_db = np.mean(list(levels_db.values()), axis=0)
        waveforms = {
            key: apply_tone_curve(value, spectra[key][0], (target_db - levels_db[key]).clip(max=15))
            for key, value in waveforms.items()
        }
    parts = []
    for turn in turns:
        part = np.pad(waveforms[turn.recording], (0, SAMPLE_RATE))[turn.samples]
        part = simulate_room(part, rng) if is_disguised else part
        parts.append(0.04 * part / part.std())
    return add_noise(np.concatenate(parts), 20, rng) if is_disguised else np.concatenate(parts)


@cache
def _make_panel_video(recording: Recording) -> Path:
    filters = f"fps={FRAME_RATE},crop=min(iw\\,ih):min(iw\\,ih),scale={PANEL_PIXELS}:{PANEL_PIXELS}"
    arguments = "-i", recording.media, "-an", "-vf", filters, "-preset", "ultrafast", "-crf", 16
    return run_ffmpeg(f"panel-{recording.media.stem}.mp4", *arguments)


def _load_panels(recording: Recording) -> list[np.ndarray]:
    with av.open(_make_panel_video(recording)) as media:
        return [frame.to_ndarray(format="rgb24") for frame in media.decode(video=0)]


def iter_frames(turns: Sequence[Turn], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield shots of one or two people. A shot lasts until an on-screen turn needs someone else.

    A listener is a still frame from a pause. Under an off-screen turn, a shot without the speaker
    continues, or else another person is shown.
    """
    recordings = {turn.recording for turn in turns}
    panels = {recording: _load_panels(recording) for recording in recordings}
    stills = {turn.speaker: panels[turn.recording][turn.frames.start] for turn in turns}
    visible_speakers: list[str] = []
    for turn in turns:
        is_on_screen = rng.random() >= OFF_SCREEN_FRACTION
        if not visible_speakers or (turn.speaker in visible_speakers) != is_on_screen:
            others = [speaker for speaker in stills if speaker != turn.speaker]
            people = [turn.speaker] * is_on_screen + list(rng.permutation(others))
            visible_speakers = list(rng.permutation(people[: rng.integers(1, 3)]))
        for index in turn.frames:
            moving = panels[turn.recording][min(index, len(panels[turn.recording]) - 1)]
            row = np.hstack(
                [moving if name == turn.speaker else stills[name] for name in visible_speakers]
            )
            margin = PANEL_PIXELS - row.shape[1] // 2
            yield np.pad(row, ((0, 0), (margin, margin), (0, 0)))
        if is_on_screen:
            stills[turn.speaker] = moving


def write_conversation(name: str, turns: Sequence[Turn], seed: int) -> Path:
    """Write one file, with video if the recordings have it, and its text beside it.

    Its first audio stream is as recorded, and its second is disguised.
    """
    rng, disguise_rng = (np.random.default_rng([seed, index]) for index in (2, 1))
    (WORK_DIRECTORY / f"{name}.txt").write_text(write_text(turns, rng), "utf-8")
    if not (recorded_path := WORK_DIRECTORY / f"{name}-recorded.mov").exists():
        frames = iter_frames(turns, rng) if turns[0].recording.has_video else ()
        audio = mix_audio(turns, False, rng), SAMPLE_RATE
        encode_media(recorded_path, "mov", frames, audio=audio, preset="ultrafast")
    disguised_path = write_wav(f"{name}-disguised", mix_audio(turns, True, disguise_rng))
    inputs = "-i", recorded_path, "-i", disguised_path
    return run_ffmpeg(f"{name}.mov", *inputs, "-map", 0, "-map", 1, "-c", "copy")
