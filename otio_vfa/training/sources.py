"""Loading of recordings from a corpus, LRS2 or LRS3, timelines, or directories of media."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.errors import InputError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.results import ClipResult
from otio_vfa.core.settings import Settings
from otio_vfa.core.text_files import read_text
from otio_vfa.core.timings import join_words
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats import timeline_files
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.references import protect_references
from otio_vfa.training.corpus import LISTING_FILE_NAME, Recording, read_corpus
from otio_vfa.training.recording_analysis import apply_pseudo_labels, get_video_range
from otio_vfa.workflows.analysis import analyse_edit_list

_LRS_SUBSETS = ("main", "trainval", "pretrain", "test")


@dataclass(frozen=True)
class UtteranceOptions:
    """Tunables of splitting a recording into utterances.

    Attributes:
        target_duration_seconds: A longer utterance ends at the next pause.
        min_pause_seconds: A gap between words must exceed this to be a pause.
        max_pause_seconds: A longer pause always ends an utterance.
        padding_seconds: Maximum padding before the first word and after the last.
        min_duration_seconds: Shorter utterances are dropped.
    """

    target_duration_seconds: float = 6.0
    min_pause_seconds: float = 0.15
    max_pause_seconds: float = 0.8
    padding_seconds: float = 0.4
    min_duration_seconds: float = 1


_OPTIONS = UtteranceOptions()


def select_recordings(
    source_paths: Iterable[Path],
    settings: Settings,
    progress: ProgressCallback,
    splits: Sequence[str] = ("train",),
    collections: Collection[str] = (),
) -> list[Recording]:
    """Return the recordings of `source_paths` that are in `splits` and, if given, `collections`.

    Raises:
        InputError: No recording is selected.
    """
    recordings = [
        recording
        for path in source_paths
        for recording in load_recordings(path, settings, progress)
    ]
    selected_recordings = [
        recording
        for recording in recordings
        if recording.split in splits and (not collections or recording.collection in collections)
    ]
    if selected_recordings:
        return selected_recordings
    available_sets = {f"{recording.collection} ({recording.split})" for recording in recordings}
    raise InputError(
        f"No recording is in the '{splits[0]}' split of the selected sets. "
        f"Available sets: {', '.join(sorted(available_sets)) or 'none'}."
    )


def load_recordings(
    source_path: Path, settings: Settings, progress: ProgressCallback
) -> list[Recording]:
    """Return the recordings of a corpus, an LRS directory, or the timelines and media at a path."""
    if (source_path / LISTING_FILE_NAME).is_file():
        return read_corpus(source_path)
    if lrs_recordings := list(_read_lrs(source_path)):
        return lrs_recordings
    recordings: list[Recording] = []
    for path in timeline_files.find_input_files(source_path):
        if path.suffix.lower() in timeline_files.TIMELINE_SUFFIXES:
            recordings += _extract_timeline_utterances(path, settings, progress)
        else:
            recordings.append(Recording(path.absolute(), path.stem, collection=source_path.name))
    return recordings


def list_noise_files(directory: Path) -> list[Path]:
    """Return the media paths of the corpus in `directory`, or all its files if it is no corpus."""
    if (directory / LISTING_FILE_NAME).is_file():
        return [recording.media for recording in read_corpus(directory)]
    return sorted(path for path in directory.rglob("*") if path.is_file())


def split_into_utterances(recording: Recording) -> Iterator[Recording]:
    """Yield a labelled `recording` as utterances of a few seconds, without its long pauses."""
    video_range, words = get_video_range(recording), recording.words
    start_indices = [0]
    for index, (previous_word, word) in enumerate(pairwise(words), 1):
        pause = word.start - previous_word.end
        duration = previous_word.end - words[start_indices[-1]].start
        if pause > _OPTIONS.max_pause_seconds or (
            pause > _OPTIONS.min_pause_seconds and duration > _OPTIONS.target_duration_seconds
        ):
            start_indices.append(index)
    for start_index, end_index in pairwise([*start_indices, len(words)]):
        utterance_words = words[start_index:end_index]
        speech_start, speech_end = utterance_words[0].start, utterance_words[-1].end
        min_time = (
            (words[start_index - 1].end + speech_start) / 2 if start_index else video_range.start
        )
        max_time = (
            (speech_end + words[end_index].start) / 2
            if end_index < len(words)
            else video_range.start + video_range.duration
        )
        start, end = (
            Fraction(round(time * VIDEO_FRAME_RATE), VIDEO_FRAME_RATE)
            for time in (
                max(speech_start - _OPTIONS.padding_seconds, min_time),
                min(speech_end + _OPTIONS.padding_seconds, max_time),
            )
        )
        if end - start >= _OPTIONS.min_duration_seconds:
            text = join_words(utterance_words)
            yield replace(
                recording, words=utterance_words, text=text, source_range=(start, end - start)
            )


def _extract_timeline_utterances(
    path: Path, settings: Settings, progress: ProgressCallback
) -> Iterator[Recording]:
    if path.suffix.lower() == ".otioz":
        raise InputError(f"{path} is a bundle. Unzip it, and give its content.otio.")
    for clip, result in _analyse_video_clips(path, replace(settings, evidence="audio"), progress):
        source = clip.source
        if isinstance(source, VideoRange) and not source.image_sequence and result.lines:
            source_range = source.start, source.duration
            recording = Recording(
                source.path, source.path.stem, path.stem, source_range=source_range
            )
            yield from split_into_utterances(apply_pseudo_labels(recording, result))


def _analyse_video_clips(
    path: Path, settings: Settings, progress: ProgressCallback
) -> Iterator[tuple[MediaClip, ClipResult]]:
    linker = Linker(timeline_files.get_base_directory(path), settings.search, settings.path_map)
    root = timeline_files.read_timeline(path, linker, settings.rate)
    flat_timelines = list(flatten_timeline(root, settings))
    protect_references(flat_timelines, linker)
    with closing(FeatureExtractor(settings, progress)) as extractor:
        for flat in flat_timelines:
            edit_list, _ = build_edit_list(flat, linker, settings)
            if edit_list.video_clips:
                results = analyse_edit_list(edit_list, settings, extractor, progress).clips
                yield from ((clip, results[clip.index]) for clip in edit_list.video_clips)


def _read_lrs(directory: Path) -> Iterator[Recording]:
    """LRS3 has a directory per split. LRS2 has `main`, with split lists beside it or one level up."""
    split_by_clip = {
        row.split()[0]: split
        for split in ("train", "val", "test")
        for list_path in (directory / f"{split}.txt", directory.parent / f"{split}.txt")
        if list_path.is_file() and (directory / "main").is_dir()
        for row in read_text(list_path).splitlines()
        if row.strip()
    }
    for subset in _LRS_SUBSETS:
        for media_path in sorted(directory.glob(f"{subset}/*/*.mp4")):
            text_path, speaker = media_path.with_suffix(".txt"), media_path.parent.name
            first_line = read_text(text_path).partition("\n")[0] if text_path.is_file() else ""
            if first_line.startswith("Text:"):
                listed_split = split_by_clip.get(f"{speaker}/{media_path.stem}", "unlisted")
                split = {"main": listed_split, "trainval": "train"}.get(subset, subset)
                text = first_line.removeprefix("Text:").replace("{", "[").replace("}", "]").strip()
                yield Recording(media_path.absolute(), speaker, directory.name, split, "en", text)
