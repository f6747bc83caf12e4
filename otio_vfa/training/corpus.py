"""Recordings for training and evaluation, and the `clips.jsonl` file that lists them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from otio_vfa.core.errors import InputError
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.media.container import probe_media

LISTING_FILE_NAME = "clips.jsonl"


@dataclass(frozen=True)
class Recording:
    """A media file, or a range of one, with its labels.

    Attributes:
        words: Reference words in source time. A confidence of 0 marks an untrusted word.
        is_in_sync: Whether the audio is known to be in sync with the video.
        is_listening: Whether no visible face speaks, whatever the audio contains.
        source_range: Start and duration in seconds, or None for the full media.
        audio_source: Audio to use instead of that of `media`. Its `start` is the audio's source
            time at source time 0 of `media`, and its `duration` is ignored.
    """

    media: Path
    speaker: str
    collection: str = ""
    split: str = "train"
    language: str | None = None
    text: str | None = None
    words: tuple[TimedWord, ...] = ()
    is_in_sync: bool = False
    is_listening: bool = False
    source_range: tuple[Fraction, Fraction] | None = None
    audio_source: AudioRange | None = None

    @property
    def has_video(self) -> bool:
        return probe_media(self.media).frame_rate is not None

    @property
    def relative_words(self) -> tuple[TimedWord, ...]:
        """`words` in seconds from the start of `source_range`."""
        start_time = float(self.source_range[0] if self.source_range else 0)
        return tuple(word.shift_times(-start_time) for word in self.words)


def split_recordings(
    recordings: Sequence[Recording], validation_fraction: float
) -> tuple[list[Recording], list[Recording]]:
    """Return the training recordings and the validation recordings.

    The validation set is the `val` split, or else about `validation_fraction` of the speakers.
    A speaker is assigned by a hash of the name, so adding recordings reassigns no speaker.
    If the training set would be empty, the validation set is empty instead.
    """
    has_validation_split = any(recording.split == "val" for recording in recordings)

    def is_validation(recording: Recording) -> bool:
        if has_validation_split:
            return recording.split == "val"
        return hashlib.sha256(recording.speaker.encode()).digest()[0] < 256 * validation_fraction

    training_set = [recording for recording in recordings if not is_validation(recording)]
    if not training_set:
        return list(recordings), []
    return training_set, list(filter(is_validation, recordings))


def read_corpus(directory: Path) -> list[Recording]:
    """Return the recordings that `clips.jsonl` in `directory` lists.

    Raises:
        InputError: The file is missing, or has an invalid line.
    """
    listing_path = directory / LISTING_FILE_NAME
    if not listing_path.is_file():
        raise InputError(
            f"{directory} has no {LISTING_FILE_NAME}. The training guide describes that file."
        )
    recordings = []
    for line_number, line in enumerate(listing_path.read_bytes().splitlines(), 1):
        try:
            recordings += [_parse_recording(directory, json.loads(line))] if line.strip() else []
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{listing_path}, line {line_number}, is not a valid clip entry: {error!r}."
            ) from error
    return recordings


def _parse_recording(directory: Path, entry: dict[str, Any]) -> Recording:
    words = (
        TimedWord(
            word["text"],
            tuple(TimedPhone(*phone) for phone in word["phones"]),
            float(word.get("trusted", True)),
        )
        for word in entry.get("words", ())
        if word["phones"]
    )
    return Recording(
        media=(directory / entry["media"]).absolute(),
        speaker=str(entry.get("speaker", entry["media"])),
        collection=entry.get("set", directory.name),
        split=entry.get("split", "train"),
        language=entry.get("language"),
        text=entry.get("text"),
        words=tuple(words),
    )
