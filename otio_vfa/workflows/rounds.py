"""Opening the previous round of review, and comparing a new delivery with it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.errors import ArgumentError, InputError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.schema import MetadataKey
from otio_vfa.core.settings import Settings
from otio_vfa.dialogue.tracks import is_same_language
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats.timeline_exports import has_results
from otio_vfa.review.decision_storage import store_decisions
from otio_vfa.review.rounds.comparison import copy_decisions, read_reviewed_results
from otio_vfa.review.rounds.report import RoundReport
from otio_vfa.timeline.cues import merge_tracks
from otio_vfa.timeline.dub_placement import read_placement
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip
from otio_vfa.timeline.metadata import get_user_text, read_timeline_results
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.workflows.inputs import OpenedInput, Paths, list_paths, open_input


@dataclass(frozen=True)
class PreviousRound:
    """An annotated file with its sheets merged. If `opened` is None, the input is that file."""

    opened: OpenedInput | None = None
    sheets: tuple[Path, ...] = ()

    @classmethod
    def load(
        cls, previous: str | PathLike[str] | None, decisions: Paths | None, settings: Settings
    ) -> "PreviousRound":
        """Raises `InputError` if `previous` holds no results, or one of `decisions` is invalid."""
        protect_inputs([previous, *(sheets := list_paths(decisions or ()))])
        if not previous:
            return cls(None, tuple(sheets))
        # Stale results are not invalidated: a new delivery may have overwritten their media.
        opened = open_input(previous, settings, is_annotated=True)
        store_decisions(opened.root, sheets, settings, opened.source)
        return cls(opened)

    def read_results(
        self, current: OpenedInput, settings: Settings
    ) -> list[TimelineResults | None]:
        """Return the previous results, if any, of each timeline of `current`.

        Raises `OtioVfaError` if there are sheets but no results, or no timeline corresponds.
        """
        if not self.opened:
            if self.sheets and not has_results(current.root):
                raise ArgumentError(
                    "--decisions needs the annotated timeline that the sheet was made from. "
                    "Name it with --previous."
                )
            store_decisions(current.root, self.sheets, settings, current.source)
            return list(map(read_reviewed_results, current.flat_timelines))
        timelines = list(map(read_timeline_results, self.opened.flat_timelines))
        by_name = {results.name: results for results in timelines}
        names = [flat.name for flat in current.flat_timelines]
        if len(by_name) == len(timelines) and not by_name.keys().isdisjoint(names):
            return list(map(by_name.get, names))
        if len(timelines) != len(names):
            raise InputError(
                f"--previous holds {len(timelines)} timelines and the input {len(names)}, and "
                "their names do not pair them. Give the timelines the same names."
            )
        return list(timelines)

    def list_earlier_dubs(self, current: OpenedInput) -> list[str]:
        """Return a `--dub` value for each earlier file of a dub of which `current` has only retakes.

        The new timeline then holds the whole dub, with the lines that are still open.
        Raises `InputError` if such a file is offline.
        """
        if not self.opened:
            return []
        given_clips = {
            str(current.linker.find_file(clip.clip)): clip
            for flat in current.flat_timelines
            for clip in _list_dub_files(flat)
        }
        take_languages, full_languages = (
            [_get_language(clip) for clip in given_clips.values() if _is_take(clip) == is_take]
            for is_take in (True, False)
        )
        earlier_dubs = []
        for flat in self.opened.flat_timelines:
            tracks = merge_tracks(read_timeline_results(flat)).values()
            languages = {track.track: track.language for track in tracks if not track.is_original}
            for clip in _list_dub_files(flat):
                language = _get_language(clip) or languages.get(clip.track_name)
                if _has_language(take_languages, language) and not _has_language(
                    full_languages, language
                ):
                    if not (path := self.opened.linker.find_file(clip.clip)):
                        raise InputError(
                            f"Only retakes are given for the dub '{clip.track_name}', and its file "
                            "is offline. Name it with --dub, or its directory with --search."
                        )
                    if str(path) not in given_clips:
                        earlier_dubs.append(f"{path}={language}" if language else str(path))
        return earlier_dubs


NO_PREVIOUS_ROUND = PreviousRound()


def compare_round(
    previous: TimelineResults, flat: FlatTimeline, edit_list: EditList, extractor: FeatureExtractor
) -> RoundReport:
    """Carry the decisions of `previous` over to `flat`, whose audio tracks `edit_list` has."""
    return copy_decisions(previous, flat, extractor.extract(edit_list, edit_list.audio_clips))


def _list_dub_files(flat: FlatTimeline) -> list[TimelineClip]:
    """`--dub FILE` adds a track with one clip, and names both after the file."""
    audio_clips = (clip for clip in flat.clips if not clip.is_video)
    return [clip for clip in audio_clips if clip.track_name.rpartition("/")[2] == clip.clip.name]


def _is_take(clip: TimelineClip) -> bool:
    return bool((placement := read_placement(clip.clip)) and placement.is_excerpt)


def _get_language(clip: TimelineClip) -> str | None:
    return get_user_text(clip.clip, MetadataKey.LANGUAGE)


def _has_language(languages: list[str | None], language: str | None) -> bool:
    return any(is_same_language(language, other) is not False for other in languages)
