"""The cause of each sustained interval in which a mouth speaks and no audio follows it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from otio_vfa.alignment.calibration import sigmoid
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.sync_results import MIN_VERDICT_PROBABILITY
from otio_vfa.dialogue.cutaways import estimate_cutaway_probability, is_edited_as_cutaway
from otio_vfa.dialogue.mouths import (
    MouthBlock,
    build_mouth_blocks,
    compute_unexplained_probabilities,
    find_block_runs,
)
from otio_vfa.dialogue.segments import SpeakerSegment, TrackMap
from otio_vfa.dialogue.shots import Shot
from otio_vfa.dialogue.voice_over import compute_ducked_log_odds
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack


@dataclass(frozen=True)
class ExplanationOptions:
    """Durations are of the lips' speech.

    Attributes:
        min_sustained_seconds: A shorter run is a laugh, or someone who talks over the speaker.
        voice_over_log_odds: The prior of a voice-over above the ducked speaker. It is too high
            for a fault to be certain, unless the pauses show that nobody is ducked.
    """

    min_sustained_seconds: float = 2.5
    voice_over_log_odds: float = -1.0


_OPTIONS = ExplanationOptions()


class Cause(Enum):
    NO_SPEECH = auto()
    OTHER_SPEECH = auto()
    CUTAWAY = auto()  # the voice of the surrounding shots runs on, and the edit shows why
    VOICE_OVER = auto()  # the mouth's own audio plays under a louder voice
    AMBIGUOUS = auto()  # other speech that is uncertain, or may be a cutaway


@dataclass(frozen=True)
class UnexplainedSpeech:
    interval: Interval[float]  # in the audio's time
    track_path: TrackPath
    cause: Cause


def explain_mouths(
    features: FeatureStore, shots: IntervalIndex[Shot], track_maps: Mapping[TrackPath, TrackMap]
) -> Iterator[UnexplainedSpeech]:
    """Yield, in time order, the sustained speech in `shots` that none of `track_maps` follows."""
    offsets = {track_path: track_map.offsets for track_path, track_map in track_maps.items()}
    blocks = build_mouth_blocks(features, shots, offsets)
    followed_seconds: dict[LipTrack | None, float] = defaultdict(float)
    for segment in (segment for track_map in track_maps.values() for segment in track_map.segments):
        followed_seconds[segment.face] += segment.duration * segment.follows_lips
    for indices, is_certain in _iter_sustained_runs(blocks):
        run = blocks[indices]
        track_path = max(run, key=lambda block: block.speech_fraction).track_path
        has_bystander = any(
            followed_seconds[face] < _OPTIONS.min_sustained_seconds
            for block in run
            for face in block.faces
        )
        segments = track_maps[track_path].segments if has_bystander else []
        cause = _find_cause(features, blocks, indices, track_path, segments)
        if cause in (Cause.NO_SPEECH, Cause.OTHER_SPEECH) and not is_certain:
            cause = Cause.AMBIGUOUS
        interval = compute_extent(block.audio_interval for block in run)
        yield UnexplainedSpeech(interval, track_path, cause)


def _iter_sustained_runs(blocks: Sequence[MouthBlock]) -> Iterator[tuple[slice, bool]]:
    """Yield each sustained run that no track is shown to follow, and whether surely none does.

    The uncertain runs keep a track from passing merely because its lips are hard to read.
    """
    probabilities = compute_unexplained_probabilities(blocks)
    min_seconds = _OPTIONS.min_sustained_seconds
    for run in find_block_runs(blocks, probabilities > 1 - MIN_VERDICT_PROBABILITY):
        likely_parts = (
            slice(run.start + part.start, run.start + part.stop)
            for part in find_block_runs(blocks[run], probabilities[run] >= 0.5)
        )
        if certain_parts := [
            part
            for part in likely_parts
            if probabilities[part].max() >= MIN_VERDICT_PROBABILITY
            and sum(block.speaking_seconds for block in blocks[part]) >= min_seconds
        ]:
            yield from ((part, True) for part in certain_parts)
        elif _sum_seconds(blocks[run]) >= min_seconds:
            yield run, False


def _sum_seconds(run: Sequence[MouthBlock]) -> float:
    return sum(block.interval.duration for block in run)


def _find_cause(
    features: FeatureStore,
    blocks: Sequence[MouthBlock],
    indices: slice,
    track_path: TrackPath,
    segments: Sequence[SpeakerSegment],
) -> Cause:
    """`segments` are those that the run at `indices` could be a cutaway from."""
    run = blocks[indices]
    spoken = [block for block in run if block.speech_fraction > 0.5]
    if _sum_seconds(spoken) < _sum_seconds(run) / 3:
        return Cause.NO_SPEECH
    ducked_log_odds = compute_ducked_log_odds(features, blocks, indices)
    voice_over_probability = float(sigmoid(_OPTIONS.voice_over_log_odds + ducked_log_odds))
    if voice_over_probability >= MIN_VERDICT_PROBABILITY:
        return Cause.VOICE_OVER
    cutaway_probability = estimate_cutaway_probability(
        features, track_path, spoken, blocks, segments
    )
    # The voice alone proves nothing: a wrong take has the same actor and microphone.
    if cutaway_probability >= MIN_VERDICT_PROBABILITY and all(
        is_edited_as_cutaway(features, track_path, block) for block in spoken
    ):
        return Cause.CUTAWAY
    is_doubtful = max(cutaway_probability, voice_over_probability) > 1 - MIN_VERDICT_PROBABILITY
    return Cause.AMBIGUOUS if is_doubtful else Cause.OTHER_SPEECH
