"""Line scores, offsets and faults for each audio track, in timeline time. No text is used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from otio_vfa.core.edit_list import TrackPath, format_track_id
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.dialogue.offsets import OffsetMap
from otio_vfa.dialogue.segments import SpeakerSegment, TrackMap
from otio_vfa.dialogue.tracks import TrackInfo
from otio_vfa.features.store import FeatureStore
from otio_vfa.sync.dropouts import find_dropouts, iter_dropout_faults
from otio_vfa.sync.dub import score_dub
from otio_vfa.sync.offset_notes import describe_offsets
from otio_vfa.sync.offset_verdict import OffsetVerdict, evaluate_offsets
from otio_vfa.sync.original import describe_other_speech, score_segment
from otio_vfa.sync.tolerance import get_tolerance
from otio_vfa.sync.wrong_language import find_language_faults

_FAULT_KINDS = ("closed_mouth", "dropout", "missing", "other_picture", "wrong_language")


@dataclass(frozen=True)
class TrackScore:
    """A track's measurements, before its lines get words and it gets a verdict."""

    track_path: TrackPath
    sync: TrackSync  # without lines
    lines: Sequence[tuple[SyncLine, SpeakerSegment | None]]  # each with the segment it is scored on
    offset_verdict: OffsetVerdict
    likely_faults: Sequence[Finding]  # too uncertain to fail the track, but named if it fails


def score_sync(
    dialogue: DialogueMap, features: FeatureStore, settings: Settings, frame_rate: Fraction
) -> list[TrackScore]:
    """Score the originals and then the dubs. A track without speech is left out unless it needs some."""
    scorer = _TrackScorer(dialogue, features, settings, frame_rate)
    dubs = (track for track in dialogue.tracks.values() if track.is_dub)
    return [*scorer.score_originals(), *map(scorer.score_dub, dubs)]


@dataclass(frozen=True)
class _TrackScorer:
    dialogue: DialogueMap
    features: FeatureStore
    settings: Settings
    frame_rate: Fraction

    def score_originals(self) -> Iterator[TrackScore]:
        """Dropouts concern all the original tracks together, and are reported on the first."""
        dialogue, features = self.dialogue, self.features
        silent = [path for path, track in dialogue.tracks.items() if not track.is_dub][:1]
        if not (track_maps := dialogue.originals or dict.fromkeys(silent, TrackMap([], [], []))):
            return
        unexplained = dialogue.load_unexplained()
        offsets = [offset for track_map in track_maps.values() for offset in track_map.offsets]
        dropouts = find_dropouts(features, dialogue.tracks)
        dropout_faults = iter_dropout_faults(
            features, dropouts, dialogue.shots, offsets, unexplained
        )
        tolerance = get_tolerance(self.settings, is_original=True)
        for index, (track_path, track_map) in enumerate(track_maps.items()):
            lines = [
                (score_segment(segment, features.calibration.lips, tolerance), segment)
                for segment in track_map.segments
            ]
            other_speech = (speech for speech in unexplained if speech.track_path == track_path)
            findings = [*describe_other_speech(other_speech), *(() if index else dropout_faults)]
            yield self._build_score(
                dialogue.tracks[track_path], track_map.offset_maps, lines, findings
            )

    def score_dub(self, track: TrackInfo) -> TrackScore:
        features, phrases = self.features, track.get_phrases()
        dub_map = self.dialogue.load_dubs()[track.track_path]
        dub = score_dub(
            phrases,
            dub_map.offset_map.offsets,
            dub_map.reference,
            features.calibration.lips,
            get_tolerance(self.settings, is_original=False),
            self.frame_rate,
        )
        originals = [self.dialogue.tracks[track_path] for track_path in self.dialogue.originals]
        findings = [*dub.faults, *find_language_faults(features, track, originals)]
        return self._build_score(
            track, [dub_map.offset_map] if phrases else [], dub.lines, findings
        )

    def _build_score(
        self,
        track: TrackInfo,
        offset_maps: Sequence[OffsetMap],
        lines: Sequence[tuple[SyncLine, SpeakerSegment | None]],
        findings: Sequence[Finding],
    ) -> TrackScore:
        verdict = evaluate_offsets(offset_maps, get_tolerance(self.settings, not track.is_dub))
        sync = TrackSync(
            track=self.features.audio_tracks[track.track_path].entries[0][1].track_name,
            track_id=format_track_id(track.track_path),
            language=track.language,
            lines=(),
            is_original=not track.is_dub,
            offsets=tuple(offset for offset_map in offset_maps for offset in offset_map.offsets),
            faults=(
                *describe_offsets(verdict.faulty, offset_maps, self.frame_rate),
                *(finding for finding in findings if finding.kind in _FAULT_KINDS),
            ),
            notes=(
                *_find_substitute_channels(track, self.features),
                *(finding for finding in findings if finding.kind not in _FAULT_KINDS),
                *describe_offsets(verdict.noticeable, offset_maps, self.frame_rate),
            ),
        )
        likely_faults = describe_offsets(verdict.likely_faulty, offset_maps, self.frame_rate)
        return TrackScore(track.track_path, sync, lines, verdict, list(likely_faults))


def _find_substitute_channels(track: TrackInfo, features: FeatureStore) -> Iterator[Finding]:
    """Yield a note wherever the speech was taken from another channel than the clip plays."""
    intervals: dict[tuple[int, int], list[Interval[float]]] = {}
    for span, clip, source in features.get_track_sources(track.track_path, track.span):
        if source != clip.source:
            key = source.stream + 1, source.channels[0] + 1
            intervals.setdefault(key, []).append(span.to_floats())
    for (stream, channel), channel_intervals in intervals.items():
        text = (
            f"The speech was taken from channel {channel} of stream {stream}, "
            "because it is missing from the mix or cancels in it."
        )
        yield Finding("channel", *compute_extent(channel_intervals), text)
