"""Cutting to the speaker, on conversations that are assembled from the corpus's test split.

Two people take turns, each before a camera of their own, and the recorder has one mixed track.
Speech is the corpus's word timings. A listener is real footage of the same person:

    listening   their pauses, played forwards and backwards
    overlaps    as `listening`, with a third camera on both, and every other turn interrupted
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, cycle, islice, pairwise
from pathlib import Path

import av
import numpy as np

from benchmarks.common import FRAME_RATE, WORK_DIRECTORY, load_test_recordings
from otio_vfa import Settings, match
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.dialogue.speech import convert_intervals_to_mask
from otio_vfa.media.audio import read_audio
from otio_vfa.media.encoding import encode_media
from otio_vfa.timeline.source_files import read_source_file
from otio_vfa.training.corpus import Recording

SEED = 0
FRAME_SIZE = 320, 180
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
GRID_CLIP_COUNT = 5
TURN_FRAMES = 40, 110
MAX_PAUSE_FRAMES = 12
OVERLAP_FRAMES = 40
MIN_LISTENING_FRAMES = 4
CAMERA_START_FRAMES = 0, 7, 3  # the cameras start at different times
LEAD_FRAMES = 15  # before the first turn


@dataclass(frozen=True)
class Person:
    images: np.ndarray
    waveform: np.ndarray  # (frames, samples)
    is_speaking: np.ndarray  # (frames,)
    word_starts: np.ndarray  # frame indices


def load_person(recordings: Sequence[Recording]) -> Person:
    images, waveforms, masks, word_starts = [], [], [], []
    for recording in recordings:
        edit = read_source_file(recording.media).edit
        clip_images = decode_small_frames(recording.media)
        waveform = np.zeros(len(clip_images) * SAMPLES_PER_FRAME, np.float32)
        samples = read_audio(edit.audio_clips[0].source)[: len(waveform)]
        waveform[: len(samples)] = 0.05 * samples / samples.std()
        words = [(word.start, word.end) for word in recording.words]
        times = (np.arange(len(clip_images)) + 0.5) / FRAME_RATE
        word_starts += [len(images) + int(start * FRAME_RATE) for start, _ in words]
        images += clip_images
        waveforms.append(waveform.reshape(-1, SAMPLES_PER_FRAME))
        masks.append(convert_intervals_to_mask(words, times))
    return Person(
        np.array(images), np.concatenate(waveforms), np.concatenate(masks), np.array(word_starts)
    )


def decode_small_frames(path: Path) -> list[np.ndarray]:
    with av.open(path) as media:
        rate = media.streams.video[0].guessed_rate
        images = [
            frame.reformat(*FRAME_SIZE, "rgb24").to_ndarray() for frame in media.decode(video=0)
        ]
    step = float(rate) / FRAME_RATE
    return [images[int(index)] for index in np.arange(step / 2, len(images), step)]


@cache
def list_pairs() -> list[list[list[Recording]]]:
    """Return the recordings of each person, in pairs."""
    grid = load_test_recordings("grid")
    people = [
        [recording for recording in grid if recording.speaker == speaker][:GRID_CLIP_COUNT]
        for speaker in sorted({recording.speaker for recording in grid})
    ]
    people += [[recording] for recording in load_test_recordings("vlog")]
    return [people[index : index + 2] for index in range(0, len(people) - 1, 2)]


def split_turns(person: Person, generator: np.random.Generator) -> list[range]:
    boundaries = [0]
    while (target := boundaries[-1] + generator.integers(*TURN_FRAMES)) < person.word_starts[-1]:
        boundaries.append(person.word_starts[np.searchsorted(person.word_starts, target)])
    return [range(start, end) for start, end in pairwise(boundaries)]


def plan_conversation(
    people: Sequence[Person], has_overlaps: bool, generator: np.random.Generator
) -> np.ndarray:
    """Return the frame (people, frames) of each person's footage that speaks, or -1."""
    turns = chain.from_iterable(
        zip(*(split_turns(person, generator) for person in people), strict=False)
    )
    plan, end_frames = np.full((2, 10_000), -1), [LEAD_FRAMES, LEAD_FRAMES]
    for index, turn in enumerate(turns):
        speaker, is_interruption = index % 2, has_overlaps and index % 2
        gap = -OVERLAP_FRAMES if is_interruption else generator.integers(MAX_PAUSE_FRAMES)
        start = max(end_frames[1 - speaker] + gap, end_frames[speaker])
        end_frames[speaker] = start + len(turn)
        plan[speaker, start : end_frames[speaker]] = turn
    return plan[:, : max(end_frames) + LEAD_FRAMES]


def iter_listening_frames(person: Person) -> Iterator[int]:
    boundaries = np.flatnonzero(np.diff(~person.is_speaking, prepend=0, append=0)).reshape(-1, 2)
    pauses = [range(start, end) for start, end in boundaries]
    min_length = min(MIN_LISTENING_FRAMES, max(map(len, pauses)))
    # Each pause plays back and forth for a second, so that the video does not jump all the time.
    return cycle(
        frame
        for pause in pauses
        if len(pause) >= min_length
        for frame in islice(cycle([*pause, *reversed(pause)]), max(FRAME_RATE, 2 * len(pause)))
    )


def write_scene(directory: Path, pair: Sequence[Sequence[Recording]], condition: str) -> None:
    """Write the cameras, the recording, and the mask (people, frames) of who speaks."""
    generator, people = np.random.default_rng(SEED), list(map(load_person, pair))
    plan = plan_conversation(people, condition == "overlaps", generator)
    videos, mix, is_speaking = [], 0, []
    for person, frames in zip(people, plan, strict=True):
        listening = iter_listening_frames(person)
        videos.append(person.images[[next(listening) if frame < 0 else frame for frame in frames]])
        mix = mix + person.waveform[frames] * (frames >= 0)[:, None]
        is_speaking.append(person.is_speaking[frames] & (frames >= 0))
    if condition == "overlaps":
        videos.append(np.concatenate(videos, axis=2))
    directory.mkdir(exist_ok=True)
    mix += generator.normal(0, 0.001, mix.shape)
    encode_media(directory / "mix.wav", "wav", audio=(mix.ravel(), SAMPLE_RATE))
    for name, video, start in zip("ABC", videos, CAMERA_START_FRAMES, strict=False):
        camera_audio = (mix + generator.normal(0, 0.01, mix.shape))[start:].ravel()
        audio = camera_audio, SAMPLE_RATE
        encode_media(
            directory / f"{name}.mov", "mov", video[start:], audio=audio, preset="ultrafast"
        )
    np.save(directory / "speech.npy", is_speaking)


def measure_cut(condition: str, model: Path) -> None:
    totals, shot_lengths = Counter(), []
    for index, pair in enumerate(list_pairs()):
        directory = WORK_DIRECTORY / f"speaker-cut-{condition}-{index}"
        if not (directory / "speech.npy").exists():
            write_scene(directory, pair, condition)
        is_speaking = np.load(directory / "speech.npy")
        results = match(directory, directory, settings=Settings(model=model), cut_to_speaker=True)
        times = (np.arange(is_speaking.shape[1]) + 0.5) / FRAME_RATE
        is_visible = np.zeros((3, len(times)), bool)
        for row, result in enumerate(results.matches):
            is_visible[row] = convert_intervals_to_mask(result.shots, times)
            shot_lengths += [end - start for start, end in result.shots]
        is_single, is_overlap = (is_speaking.sum(axis=0) == count for count in (1, 2))
        is_close_up = (is_visible[:2] & is_speaking).any(axis=0)
        counts = {
            "speech": is_single.sum(),
            "shown": (is_single & (is_close_up | is_visible[2])).sum(),
            "close-up": (is_single & is_close_up).sum(),
            "overlap": is_overlap.sum(),
            "wide": (is_overlap & is_visible[2]).sum(),
        }
        totals.update(counts)
        print(f"pair {index}: {counts['shown'] / counts['speech']:.1%}", flush=True)
    print(
        f"The speaker is shown for {totals['shown'] / totals['speech']:.1%} of "
        f"{totals['speech'] / FRAME_RATE:.0f} s, in close-up for "
        f"{totals['close-up'] / totals['speech']:.1%}. "
        f"{len(shot_lengths)} shots, the shortest {min(shot_lengths):.2f} s."
    )
    if totals["overlap"]:
        print(
            f"The wide angle is shown for {totals['wide'] / totals['overlap']:.1%} of "
            f"{totals['overlap'] / FRAME_RATE:.0f} s of overlaps."
        )


def measure_listening(model: Path) -> None:
    measure_cut("listening", model)


def measure_overlaps(model: Path) -> None:
    measure_cut("overlaps", model)
