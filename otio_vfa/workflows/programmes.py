"""Checking every programme of a master: each stream or channel group that carries its dialogue.

The main analysis gets one copy of each performance, so that words are found once. Every other
programme is checked in a pass of its own, where an intact copy cannot hide its faults. The passes
share the extractor, so the video is decoded once.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath, format_track_id
from otio_vfa.core.interval import compute_extent
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import Finding, TrackSync
from otio_vfa.dialogue.roles import Roles
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.media.audio import SURROUND_CHANNEL_COUNT
from otio_vfa.repair.slip.takes import has_conflicting_offsets
from otio_vfa.timeline.linker import Linker
from otio_vfa.workflows.analysis_results import Analysis
from otio_vfa.workflows.programme_candidates import Master, find_masters
from otio_vfa.workflows.programme_checks import GroupChecker, has_offset, has_timing_fault
from otio_vfa.workflows.programme_selection import Omission, Selection, select_groups
from otio_vfa.workflows.track_updates import add_track_notes, merge_tracks


class Programmes:
    """The programmes of an edit list. A mono or stereo file has one, and costs nothing.

    Attributes:
        main: The edit list for the main analysis.
        narrowed: Every clip of the edit list, playing only its track's main programme.
        all: `narrowed`, and a track for each programme that has none on the timeline.
    """

    def __init__(
        self,
        edit_list: EditList,
        linker: Linker,
        settings: Settings,
        extractor: FeatureExtractor,
        progress: ProgressCallback,
    ) -> None:
        """Raises `InputError` if `settings` name a nonexistent track."""
        self._edit_list = edit_list
        self._checker = GroupChecker(edit_list, settings, extractor, progress)
        self._roles = Roles.from_settings(edit_list, settings)
        self._selections: list[Selection] = []
        self._notes: list[tuple[list[TrackPath], Finding]] = []
        self._replacements: dict[MediaClip, MediaClip] = {}
        self._removed: set[MediaClip] = set()
        self._extra_clips: list[MediaClip] = []
        if not settings.channel:
            for master in find_masters(edit_list, linker, self._roles.dubs.keys()):
                self._add_master(master)
        self.narrowed = replace(
            edit_list, audio_clips=self._select_main_channels(edit_list.audio_clips)
        )
        self.all = replace(edit_list, audio_clips=[*self.narrowed.audio_clips, *self._extra_clips])
        retained = (clip for clip in edit_list.audio_clips if clip not in self._removed)
        self.main = replace(edit_list, audio_clips=self._select_main_channels(retained))

    def add_other_programmes(self, analysis: Analysis) -> Analysis:
        """Return `analysis`, which is of `main`, with the other programmes and what was omitted."""
        tracks: list[TrackSync] = []
        for selection in self._selections:
            tracks += selection.versions.values()
            for copy, original in selection.originals.items():
                original_id = format_track_id(selection.get_reported_clips(original)[0].track_path)
                is_dub = any(
                    track.track_id == original_id and not track.is_original
                    for track in (*analysis.tracks, *tracks)
                )
                tracks += self._check_copy(selection.get_reported_clips(copy), is_dub, analysis)
        analysis = merge_tracks(analysis, self._edit_list, tracks)
        reported_ids, notes = [str(track.track_id) for track in analysis.tracks], []
        for track_paths, note in self._notes if reported_ids else ():
            track_ids = (format_track_id(track_path) for track_path in track_paths)
            matching_ids = (track_id for track_id in track_ids if track_id in reported_ids)
            notes.append((next(matching_ids, reported_ids[0]), note))
        return add_track_notes(analysis, notes)

    def find_conflicting_clips(self, analysis: Analysis) -> set[int]:
        """Return the indices of clips in which a slip would put another programme out of sync.

        `analysis` is of `narrowed`.
        """
        if not self._extra_clips:
            return set()
        tracks = {track.track_id: track for track in self.add_other_programmes(analysis).tracks}
        parent_paths = {clip.index: clip.track_path for clip in self.narrowed.audio_clips}

        def has_conflict(clip: MediaClip) -> bool:
            track = tracks.get(format_track_id(clip.track_path))
            parent = tracks.get(format_track_id(parent_paths[clip.index]))
            if not (track and parent):
                return True
            if track.is_original != parent.is_original:  # a dub is measured against the original
                return has_timing_fault(track)
            offsets = [*track.offsets, *parent.offsets]
            return not has_offset(track) or has_conflicting_offsets(offsets)

        return {clip.index for clip in self._extra_clips if has_conflict(clip)}

    def _select_main_channels(self, clips: Iterable[MediaClip]) -> list[MediaClip]:
        return [self._replacements.get(clip, clip) for clip in clips]

    def _add_master(self, master: Master) -> None:
        original_clips = self._select_main_channels(
            clip for clip in self._edit_list.audio_clips if clip.track_path not in self._roles.dubs
        )
        selection = select_groups(master, self._roles, self._checker, original_clips)
        self._selections.append(selection)
        separated = [*selection.originals, *selection.versions]
        for track_path, lead in selection.leads.items():
            siblings = [
                candidate
                for candidate in separated
                if candidate.parent_path == track_path and candidate is not lead
            ]
            self._extra_clips += [clip for sibling in siblings for clip in sibling.clips]
            is_dub_file = track_path in self._roles.dubs and len(master.candidates) > 1
            has_commentary = len(lead.group.channels) == SURROUND_CHANNEL_COUNT and any(
                candidate.group.is_mix and omission is Omission.UNRELATED
                for candidate, omission in selection.omissions.items()
            )
            # Otherwise the track stays one mix, as the microphones of a recorder must.
            if siblings or is_dub_file or has_commentary:
                clips = zip(lead.parent_clips, lead.build_parent_clips(), strict=True)
                self._replacements |= dict(clips)
            if lead in separated or selection.omissions.get(lead) is Omission.SURROUND:
                self._removed.update(lead.parent_clips)
        self._add_notes(master, selection)

    def _check_copy(
        self, clips: list[MediaClip], is_dub: bool, analysis: Analysis
    ) -> list[TrackSync]:
        """Check `clips` alone, or if `is_dub` against the original tracks of `analysis`."""
        languages = {
            track.track_id: track.language for track in analysis.tracks if track.is_original
        }
        context = [
            replace(clip, language=languages[track_id])
            for clip in self.main.audio_clips
            if is_dub and (track_id := format_track_id(clip.track_path)) in languages
        ]
        dub_language = next(
            (
                language
                for track_path, language in self._roles.dubs.items()
                if clips[0].track_path[: len(track_path)] == track_path
            ),
            "",
        )
        language = dub_language if is_dub else self._roles.language
        clips = [replace(clip, language=clip.language or language or None) for clip in clips]
        dub_names = (clips[0].track_name,) if is_dub else ()
        tracks = self._checker.check_clips([*context, *clips], [] if is_dub else clips, dub_names)
        track_id = format_track_id(clips[0].track_path)
        return [tracks[track_id]] if track_id in tracks else []

    def _add_notes(self, master: Master, selection: Selection) -> None:
        labels: dict[Omission, list[str]] = defaultdict(list)
        for candidate in master.candidates:
            lead = selection.leads[candidate.parent_path]
            is_mixed_in = (
                candidate.is_in_default_mix and lead.parent_clips[0] not in self._replacements
            )
            is_microphone = is_mixed_in and candidate.group.channels and not lead.group.is_mix
            if candidate in selection.omissions and not is_microphone:
                labels[selection.omissions[candidate]].append(candidate.label)
        labels[Omission.UNREADABLE] += [
            f"stream {index + 1}" for index in master.undecodable_streams
        ]
        texts = [
            f"Not checked separately, because {omission}: {', '.join(omitted)}."
            for omission, omitted in labels.items()
            if omitted
        ]
        clips = master.clips_by_track[0]
        span = compute_extent(clip.span.to_floats() for clip in clips)
        track_paths = [clips[0].track_path for clips in master.clips_by_track]
        self._notes += [(track_paths, Finding("not_checked", *span, text)) for text in texts]
        for track_path, lead in selection.leads.items():
            if lead.parent_clips[0] in self._replacements:
                text = f"This track is {lead.label} of {clips[0].source.path.name}."
                self._notes.append(([track_path], Finding("programme", *span, text)))
