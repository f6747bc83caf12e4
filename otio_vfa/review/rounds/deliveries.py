"""Tracks grouped into deliveries, and the delivery of the previous round that each one succeeds."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from otio_vfa.core.sync_results import TrackSync
from otio_vfa.dialogue.tracks import is_same_language
from otio_vfa.timeline.cues import ReviewCue


@dataclass(frozen=True)
class DeliveryOptions:
    """Parameters of track matching.

    Attributes:
        max_take_cue_fraction: A dub's track with fewer of the cues holds retakes.
        min_shared_audio_fraction: With this much of the same audio, the languages are not compared.
    """

    max_take_cue_fraction: float = 2 / 3
    min_shared_audio_fraction: float = 0.25


_OPTIONS = DeliveryOptions()


@dataclass(eq=False)
class Delivery:
    """All the original's tracks, or one dub's track and its retakes. Names are from `merge_tracks`."""

    is_original: bool
    language: str | None
    full_tracks: list[str] = field(default_factory=list)
    takes: list[str] = field(default_factory=list)

    @property
    def tracks(self) -> list[str]:
        return [*self.full_tracks, *self.takes]


def group_deliveries(tracks: Mapping[str, TrackSync], cues: Sequence[ReviewCue]) -> list[Delivery]:
    """Group `tracks`. A retake joins the last dub of its language before it, or else the first."""
    cue_counts = Counter(name for cue in cues if cue.number for name in cue.entries)
    min_count = _OPTIONS.max_take_cue_fraction * sum(bool(cue.number) for cue in cues)
    originals = [name for name, track in tracks.items() if track.is_original]
    dubs = {
        name: Delivery(False, track.language, [name])
        for name, track in tracks.items()
        if not track.is_original and cue_counts[name] >= min_count
    }
    deliveries, earlier_dubs = list(dubs.values()), list[Delivery]()
    for name, track in tracks.items():
        if name in dubs:
            earlier_dubs.insert(0, dubs[name])
        elif not track.is_original:
            takes = Delivery(False, track.language, takes=[name])
            candidates = (dub for dub in [*earlier_dubs, *deliveries] if _is_compatible(dub, takes))
            if delivery := next(candidates, None):
                delivery.takes.append(name)
            else:
                deliveries.append(takes)
    return [Delivery(True, None, originals), *deliveries]


def match_deliveries(
    previous: Sequence[Delivery],
    current: Sequence[Delivery],
    measure_shared_audio: Callable[[Delivery, Delivery], float],
) -> dict[Delivery, Delivery]:
    """Return the one of `previous` that each of `current` succeeds, where that is unambiguous.

    The evidence is the language, then the audio, then the track's name. `measure_shared_audio`
    returns the fraction of lines that have the same audio in a previous and a current delivery.
    """
    matches: dict[Delivery, Delivery] = {}

    def list_open_pairs() -> list[tuple[Delivery, Delivery]]:
        return [
            (old, new)
            for old, new in product(previous, current)
            if old.is_original == new.is_original
            if new not in matches and old not in matches.values()
        ]

    def add_unique_pairs(is_candidate: Callable[[Delivery, Delivery], bool | None]) -> None:
        pairs = [pair for pair in list_open_pairs() if is_candidate(*pair)]
        counts = Counter(delivery for pair in pairs for delivery in pair)
        matches.update({new: old for old, new in pairs if counts[old] == counts[new] == 1})

    add_unique_pairs(
        lambda old, new: old.is_original or is_same_language(old.language, new.language)
    )
    fractions = {pair: measure_shared_audio(*pair) for pair in list_open_pairs()}
    while pairs := [
        pair for pair in list_open_pairs() if fractions[pair] >= _OPTIONS.min_shared_audio_fraction
    ]:
        old, new = max(pairs, key=lambda pair: (fractions[pair], _has_same_name(*pair)))
        matches[new] = old
    add_unique_pairs(lambda old, new: _is_compatible(old, new) and _has_same_name(old, new))
    add_unique_pairs(_is_compatible)
    return matches


def _is_compatible(first: Delivery, second: Delivery) -> bool:
    return is_same_language(first.language, second.language) is not False


def _has_same_name(first: Delivery, second: Delivery) -> bool:
    return not set(first.tracks).isdisjoint(second.tracks)
