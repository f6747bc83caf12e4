"""The stages that start feature extraction. They return at once, and reads wait for the workers."""

from collections.abc import Iterable, Iterator, Sequence

from otio_vfa.core.edit_list import ClipRange, EditList
from otio_vfa.core.settings import WordSource
from otio_vfa.dialogue.language_windows import plan_language_windows
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.sync.video_plan import plan_sync_video
from otio_vfa.words.extraction_plan import plan_unplayed_audio, plan_video_prefetch, plan_word_video
from otio_vfa.words.transcript_search import TranscriptSearch
from otio_vfa.words.transcript_sources import TranscriptSource


def extract_audio_features(
    extractor: FeatureExtractor,
    edit_list: EditList,
    transcripts: Sequence[TranscriptSource] = (),
    word_source: WordSource = "auto",
) -> FeatureStore:
    """Extract every audio clip, with the handles and whole takes that `transcripts` need."""
    audio = extractor.extract(
        edit_list, edit_list.audio_clips, plan_unplayed_audio(edit_list, transcripts)
    )
    # Workers that the audio leaves idle start on video that any plan will include.
    extractor.prefetch(edit_list, plan_video_prefetch(edit_list, transcripts, word_source))
    return audio


def extract_language_features(
    extractor: FeatureExtractor, audio: FeatureStore, tracks: Tracks
) -> FeatureStore:
    """Return `audio` with the language scores that the dubs among `tracks` need."""
    return audio.with_languages(
        {
            track_path: extractor.language_identifier.submit(audio, track_path, windows)
            for track_path, windows in plan_language_windows(tracks).items()
        }
    )


def plan_video(search: TranscriptSearch) -> Iterator[list[ClipRange]]:
    """Yield the video for sync and then that for words, which takes longer to plan."""
    yield plan_sync_video(search.audio, search.tracks)
    yield plan_word_video(search)


def extract_video_features(
    extractor: FeatureExtractor,
    edit_list: EditList,
    audio: FeatureStore,
    plan: Iterable[list[ClipRange]],
) -> FeatureStore:
    """Return `audio` with the video in `plan`. Each part of the plan starts as soon as it is known."""
    requested: list[ClipRange] = []
    for ranges in plan:
        extractor.prefetch(edit_list, ranges)
        requested += ranges
    return audio.with_video_from(extractor.extract(edit_list, requested))
