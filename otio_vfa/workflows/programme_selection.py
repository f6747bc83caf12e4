"""Deciding which channel groups of a master are programmes, copies of one, or omitted."""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import filterfalse

from otio_vfa.core.edit_list import MediaClip, TrackPath, format_track_id
from otio_vfa.core.settings import parse_transcript_option
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.dialogue.roles import Roles
from otio_vfa.workflows.programme_candidates import Candidate, Master
from otio_vfa.workflows.programme_checks import (
    GroupChecker,
    has_offset,
    has_timing_fault,
    is_following_lips,
)
from otio_vfa.workflows.programme_speech import GroupSpeech, Relation

# A group with less of a programme's speech is a stem, a surround channel or one actor's microphone.
_MIN_SPEECH_FRACTION = 0.5


class Omission(StrEnum):
    """Why a group has no verdict of its own."""

    NO_SPEECH = "no speech is heard"
    UNREADABLE = "the sound cannot be decoded"
    SURROUND = "the dialogue of a 5.1 mix is checked on its centre"
    PARTIAL = "less than half of the dialogue is heard"
    MICROPHONE = "the speech is the same, and in step with what was checked"
    UNRELATED = "the speech is different, and was not recognised as a dub"


@dataclass
class Selection:
    """What becomes of the channel groups of one master."""

    leads: dict[TrackPath, Candidate]  # the group that stands for each track
    originals: dict[Candidate, Candidate] = field(default_factory=dict)  # of each copy
    versions: dict[Candidate, TrackSync] = field(default_factory=dict)  # other speech, if checked
    omissions: dict[Candidate, Omission] = field(default_factory=dict)

    def is_lead(self, candidate: Candidate) -> bool:
        return self.leads[candidate.parent_path] is candidate

    def get_reported_clips(self, candidate: Candidate) -> list[MediaClip]:
        """Return the clips of `candidate`, on the track under which it is reported."""
        return candidate.build_parent_clips() if self.is_lead(candidate) else candidate.clips


def select_groups(
    master: Master, roles: Roles, checker: GroupChecker, original_clips: list[MediaClip]
) -> Selection:
    """Return what becomes of each group. A dub's file is compared with `original_clips`."""
    return _GroupSelector(master, roles, checker, original_clips).select_groups()


class _GroupSelector:
    def __init__(
        self, master: Master, roles: Roles, checker: GroupChecker, original_clips: list[MediaClip]
    ) -> None:
        self._roles, self._checker, self._original_clips = roles, checker, original_clips
        self._named_tracks = _find_named_tracks(checker, roles)
        # The named tracks come first, so that no copy replaces them.
        self._candidates = sorted(
            master.candidates, key=lambda candidate: candidate.parent_path not in self._named_tracks
        )
        self._selection = Selection(
            {candidate.parent_path: candidate for candidate in reversed(self._candidates)}
        )

    def select_groups(self) -> Selection:
        selection = self._selection
        self._omit_surround_channels()
        if len(self._candidates) < 2:
            return selection
        candidates = [
            candidate for candidate in self._candidates if candidate not in selection.omissions
        ]
        speech = GroupSpeech(candidates, self._checker.edit_list, self._checker.extractor)
        self._select_leads(candidates, speech)
        distinct = self._select_distinct(candidates, speech)
        for candidate in list(filterfalse(selection.is_lead, distinct)):  # the leads may change
            self._select_as_version(candidate)
        self._remove_unchecked_copies()
        return selection

    def _omit_surround_channels(self) -> None:
        streams = {candidate.group.stream for candidate in self._candidates}
        has_several_tracks = len(self._selection.leads) > 1
        for candidate in self._candidates:
            is_named = has_several_tracks and candidate.parent_path in self._named_tracks
            if candidate.group.centre_stream in streams and not is_named:
                self._selection.omissions[candidate] = Omission.SURROUND

    def _select_leads(self, candidates: list[Candidate], speech: GroupSpeech) -> None:
        """A track's lead is the first of its groups that has enough of its speech."""
        for track_path in self._selection.leads:
            seconds = {
                candidate: speech.measure_seconds(candidate)
                for candidate in candidates
                if candidate.parent_path == track_path
            }
            if seconds:
                min_seconds = _MIN_SPEECH_FRACTION * max(seconds.values())
                self._selection.leads[track_path] = next(
                    candidate for candidate in seconds if seconds[candidate] >= min_seconds
                )

    def _select_distinct(self, candidates: list[Candidate], speech: GroupSpeech) -> list[Candidate]:
        """Return the first group with each speech, and record what becomes of the others."""
        selection, distinct = self._selection, list[Candidate]()
        for candidate in sorted(candidates, key=lambda candidate: not selection.is_lead(candidate)):
            if speech.has_error(candidate):
                selection.omissions[candidate] = Omission.UNREADABLE
            elif not speech.measure_seconds(candidate):
                selection.omissions[candidate] = Omission.NO_SPEECH
            elif not self._select_as_copy(candidate, distinct, speech):
                distinct.append(candidate)
        return distinct

    def _select_as_copy(
        self, candidate: Candidate, distinct: list[Candidate], speech: GroupSpeech
    ) -> bool:
        """Return whether `candidate` repeats one of `distinct`, and if so record what becomes of it."""
        for original in distinct:
            if (relation := speech.compare(candidate, original)) is Relation.DIFFERENT:
                continue
            min_seconds = _MIN_SPEECH_FRACTION * speech.measure_seconds(original)
            is_partial = speech.measure_seconds(candidate) < min_seconds
            if not is_partial and (candidate.group.is_mix or relation is Relation.SHIFTED):
                self._selection.originals[candidate] = original
            elif not self._selection.is_lead(candidate):  # a lead stays in the main analysis
                omission = Omission.PARTIAL if is_partial else Omission.MICROPHONE
                self._selection.omissions[candidate] = omission
            return True
        return False

    def _select_as_version(self, candidate: Candidate) -> None:
        """Check a group with other speech beside the dialogue, to find whether either is a dub."""
        selection = self._selection
        if candidate.is_in_default_mix and not candidate.group.is_mix:
            selection.omissions[candidate] = Omission.UNRELATED
            return
        lead = selection.leads[candidate.parent_path]
        context = self._original_clips if candidate.parent_path in self._roles.dubs else lead.clips
        tracks = self._checker.check_clips([*context, *candidate.clips], candidate.clips)
        track = tracks.get(format_track_id(candidate.track_path))
        lead_track = tracks.get(format_track_id(lead.track_path))
        is_lead_dubbed = lead_track and not is_following_lips(lead_track)
        if is_lead_dubbed and is_following_lips(track) and lead not in selection.originals:
            selection.leads[candidate.parent_path] = candidate
            context, candidate, track = candidate.clips, lead, lead_track
        if version := track and self._confirm_version(candidate, track, context):
            selection.versions[candidate] = version
        else:
            selection.omissions[candidate] = Omission.UNRELATED

    def _confirm_version(
        self, candidate: Candidate, track: TrackSync, context: list[MediaClip]
    ) -> TrackSync | None:
        """Return the result to report for `candidate`, given `track` from a check beside `context`."""
        if not track.is_original:
            return track
        if is_following_lips(track):  # another speaker, or a copy that drifts far away
            return track if has_timing_fault(track) else None
        # It is a dub that is out of sync, or a commentary.
        clips = [*context, *candidate.clips]
        dub = self._checker.check_clips(clips, candidate.clips, (track.track,)).get(track.track_id)
        return dub if dub and (dub.verdict == "pass" or has_offset(dub)) else None

    def _remove_unchecked_copies(self) -> None:
        """A named track stays in the main analysis, and a copy of an omitted group is omitted."""
        selection = self._selection
        for copy, original in list(selection.originals.items()):
            if selection.is_lead(copy):
                if copy.parent_path in self._named_tracks:
                    del selection.originals[copy]
            elif original in selection.omissions:
                selection.omissions[copy] = selection.omissions[selection.originals.pop(copy)]


def _find_named_tracks(checker: GroupChecker, roles: Roles) -> set[TrackPath]:
    """Return the tracks that the options or a clip's transcript need in the main analysis."""
    names = [parse_transcript_option(option)[0] for option in checker.settings.transcript]
    names.append((checker.settings.track or "").partition("=")[0])
    return {
        *(path for name in names if name for path in roles.find_tracks(name)),
        *(clip.track_path for clip in checker.edit_list.audio_clips if clip.transcript),
    }
