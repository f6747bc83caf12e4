"""One pass over an edit list: planned extractions, and then pure functions of their features."""

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.dialogue.classification import classify_tracks
from otio_vfa.dialogue.map import build_dialogue_map
from otio_vfa.dialogue.roles import Roles
from otio_vfa.dialogue.speakers import SpeakerIdentifier
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.sync.sample import select_sample
from otio_vfa.sync.score import score_sync
from otio_vfa.sync.track_results import SyncCriteria
from otio_vfa.sync.video_plan import plan_sync_video
from otio_vfa.words.aligned_texts import finalize_texts
from otio_vfa.words.alignment import align_words
from otio_vfa.words.external_aligners import create_external_aligner
from otio_vfa.words.lip_alignment import get_published_decoder
from otio_vfa.words.transcript_search import TranscriptSearch, get_transcript_languages
from otio_vfa.words.transcript_sources import load_transcript_sources
from otio_vfa.workflows.analysis_results import Analysis, build_results
from otio_vfa.workflows.extraction import (
    extract_audio_features,
    extract_language_features,
    extract_video_features,
    plan_video,
)
from otio_vfa.workflows.speaker_stage import extract_voice_features


def analyse_edit_list(
    edit_list: EditList,
    settings: Settings,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
    speaker_identifier: SpeakerIdentifier | None = None,
) -> Analysis:
    """Time the words of `edit_list` and score its sync. Invalid options raise before extraction.

    Without a `speaker_identifier`, only scripts name speakers.
    """
    roles = Roles.from_settings(edit_list, settings)
    edit_list = roles.with_languages(edit_list)
    criteria, aligner = SyncCriteria.load(settings), create_external_aligner(settings)
    transcripts, transcript_errors = load_transcript_sources(edit_list, settings.transcript, roles)
    decoder = get_published_decoder(extractor.models)

    with time_stage("classify_tracks"):
        audio = extract_audio_features(extractor, edit_list, transcripts, settings.evidence)
        tracks = classify_tracks(audio, roles, get_transcript_languages(edit_list, transcripts))
        audio = extract_language_features(extractor, audio, tracks)  # overlaps the video
    with time_stage("search_transcripts"):
        search = TranscriptSearch(transcripts, audio, tracks, settings.evidence, progress)
        features = extract_video_features(extractor, edit_list, audio, plan_video(search))
    with time_stage("finalize_texts"):  # overlaps the video
        texts = finalize_texts(search, extractor.transcriber, aligner)
    with time_stage("build_dialogue_map"):
        dialogue = build_dialogue_map(features, tracks, progress)
    with time_stage("align_words"):
        words = align_words(dialogue, features, texts, settings.evidence, decoder, progress)
    add_speakers = extract_voice_features(extractor, features, dialogue, words, speaker_identifier)
    with time_stage("score_sync"):
        scores = score_sync(dialogue, features, settings, edit_list.timebase.rate)
    with time_stage("identify_speakers"):
        words = add_speakers()
    errors = texts.errors | transcript_errors
    return build_results(
        edit_list, dialogue, features, scores, criteria, words=words, text_errors=errors
    )


def check_edit_list(
    edit_list: EditList,
    settings: Settings,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
    sample_minutes: float | None = None,
) -> Analysis:
    """Score the sync of `edit_list` with no text, on all of its video or on a sample of it."""
    roles = Roles.from_settings(edit_list, settings)
    edit_list = roles.with_languages(edit_list)
    criteria = SyncCriteria.load(settings)

    with time_stage("classify_tracks"):
        audio = extract_audio_features(extractor, edit_list)
        tracks = classify_tracks(audio, roles, transcript_languages={})
        audio = extract_language_features(extractor, audio, tracks)  # overlaps the video
    sample = select_sample(60 * sample_minutes, audio, tracks) if sample_minutes else None
    spans = sample.spans if sample else None
    features = extract_video_features(
        extractor, edit_list, audio, [plan_sync_video(audio, tracks, spans)]
    )
    with time_stage("build_dialogue_map"):
        dialogue = build_dialogue_map(features, tracks, progress, spans)
    with time_stage("score_sync"):
        scores = score_sync(dialogue, features, settings, edit_list.timebase.rate)
    return build_results(edit_list, dialogue, features, scores, criteria, sample=sample)
