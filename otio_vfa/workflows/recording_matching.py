"""The matching workflow. A shot's video is decoded only if its camera audio is inconclusive."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from otio_vfa.core.errors import NoEvidenceError, OtioVfaError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.repair.match.audio import RecordingFeatures, read_recording_features
from otio_vfa.repair.match.candidates import MatchCandidates
from otio_vfa.repair.match.continuation import find_evident_joins
from otio_vfa.repair.match.decision import find_confirmed_candidate, match_shots
from otio_vfa.repair.match.joining import Join, find_timecode_joins, join_recordings
from otio_vfa.repair.match.lips import LipQuery
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.recording_index import RecordingIndex
from otio_vfa.repair.match.results import Match
from otio_vfa.repair.match.source_file import Recording, SourceFile
from otio_vfa.repair.speech import read_lip_speech

_DEFAULT_OPTIONS = MatchOptions()


class SourceMatches(NamedTuple):
    matches: list[Match]  # one for each shot
    recordings: list[Recording]  # those that were read, with consecutive files joined
    read_errors: dict[Path, OtioVfaError]  # of each file that could not be decoded


@time_stage("match_recordings")
def match_source_files(
    shots: Sequence[SourceFile],
    recordings: Sequence[SourceFile],
    extractor: FeatureExtractor,
    progress: ProgressCallback,
    options: MatchOptions = _DEFAULT_OPTIONS,
) -> SourceMatches:
    """Find the audio of each shot among the recordings.

    Args:
        shots: The camera files, at least one.
        recordings: The audio files, at least one.
        extractor: Computes the features.
        progress: Called after each shot of each stage.
        options: The margin for abstaining and the other tunable values.

    Raises:
        NoEvidenceError: No recording can be decoded.
    """
    search = _Search([*recordings, *shots], extractor, progress, options)
    if not (features := list(filter(None, map(search.read_audio, recordings)))):
        error = next(iter(search.read_errors.values()))
        raise NoEvidenceError(f"No recording can be read. {error}")
    features = join_recordings(features, find_timecode_joins(features, options.join))
    # A join that one shot shows applies to all shots, so the search is repeated with it.
    while True:
        candidates, joins = search.find_candidates(shots, features)
        if not joins:
            break
        features = join_recordings(features, joins)
    files = [recording.files for recording in features]
    return SourceMatches(match_shots(candidates, options), files, search.read_errors)


class _Search:
    def __init__(
        self,
        files: Sequence[SourceFile],
        extractor: FeatureExtractor,
        progress: ProgressCallback,
        options: MatchOptions,
    ) -> None:
        self._extractor, self._progress, self._options = extractor, progress, options
        self._stores = {
            file: extractor.extract(file.edit, file.edit.audio_clips or file.edit.video_clips)
            for file in files
        }
        self.read_errors: dict[Path, OtioVfaError] = {}

    def read_audio(self, file: SourceFile) -> RecordingFeatures | None:
        if error := self._stores[file].get_error(file.edit.audio_clips[0]):
            self.read_errors[file.path] = error
        return None if error else read_recording_features(file, self._stores[file])

    def find_candidates(
        self, shots: Sequence[SourceFile], recordings: Sequence[RecordingFeatures]
    ) -> tuple[list[MatchCandidates], list[Join]]:
        """Return the candidates of each of `shots`, and the joins of `recordings` that they show."""
        options = self._options
        index = RecordingIndex(recordings, max(shot.duration for shot in shots), options)
        candidates, video_stores, joins = {}, {}, list[Join]()
        for completed_count, shot in enumerate(shots, 1):
            camera_audio = self.read_audio(shot) if shot.edit.audio_clips else None
            candidates[shot] = _find_audio_candidates(shot, camera_audio, index)
            if camera_audio and candidates[shot].waveform:
                joins += find_evident_joins(candidates[shot], camera_audio, recordings, options)
            if not find_confirmed_candidate(candidates[shot], options):
                video_stores[shot] = self._extractor.extract(shot.edit, shot.edit.video_clips)
            self._progress("Comparing waveforms", completed_count, len(shots))
        for shot, query in self._iter_lip_queries(video_stores):
            lips = index.find_by_lips(shot, query)
            candidates[shot] = replace(candidates[shot], lips=lips, lip_phrases=query.phrases)
            joins += find_evident_joins(candidates[shot], query, recordings, options)
        return list(candidates.values()), joins

    def _iter_lip_queries(
        self, stores: dict[SourceFile, FeatureStore]
    ) -> Iterator[tuple[SourceFile, LipQuery]]:
        for completed_count, (shot, store) in enumerate(stores.items(), 1):
            if error := store.get_error(shot.edit.video_clips[0]):
                self.read_errors[shot.path] = error
            elif (speech := read_lip_speech(store, shot.span)).phrases:
                yield shot, LipQuery(speech, store.calibration.lips, self._options.lips)
            self._progress("Reading lips", completed_count, len(stores))


def _find_audio_candidates(
    shot: SourceFile, camera_audio: RecordingFeatures | None, index: RecordingIndex
) -> MatchCandidates:
    candidates = MatchCandidates(shot, index.count_placements(shot), index.find_by_timecode(shot))
    if not camera_audio:
        return candidates
    waveform = index.find_by_waveform(camera_audio)
    # Hiss or a timecode signal matches no recording, but is no evidence against any.
    return (
        replace(candidates, waveform=waveform)
        if waveform or camera_audio.has_speech
        else candidates
    )
