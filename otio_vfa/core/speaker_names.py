"""Speaker labels, and their replacement by the names that the user gives."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from otio_vfa.core.errors import ArgumentError
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.sync_results import TrackSync

log = logging.getLogger(__name__)


def format_speaker_label(number: int | str) -> str:
    return f"Speaker {number}"


class SpeakerNames:
    """Renames speakers by `LABEL=NAME` entries. A label is a number, or a name in any case."""

    def __init__(self, entries: Iterable[str]) -> None:
        """Raises `ArgumentError` if an entry is malformed, or if a label has two names."""
        self._names: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._present_speakers: dict[str, None] = {}  # in the order in which they were met
        for entry in entries:
            label, _, name = (" ".join(part.split()) for part in entry.partition("="))
            if not (label and name):
                raise ArgumentError(
                    f"The setting speaker_name cannot hold {entry!r}. "
                    "Use the form LABEL=NAME, such as 1=Anna."
                )
            label = format_speaker_label(label) if label.isdecimal() else label
            if self._names.setdefault(label.casefold(), name) != name:
                raise ArgumentError(f"The setting speaker_name gives '{label}' two names.")
            self._labels[label.casefold()] = label

    def rename_result(self, result: ClipResult) -> ClipResult:
        return replace(
            result,
            lines=self._rename_lines(result.lines),
            spare=self._rename_lines(result.spare),
            track_lines=self._rename_lines(result.track_lines),
            sync=tuple(map(self.rename_track, result.sync)),
        )

    def rename_track(self, track: TrackSync) -> TrackSync:
        lines = (
            replace(
                line,
                speaker=self._get_name(line.speaker),
                words=tuple(
                    replace(word, speaker=self._get_name(word.speaker)) for word in line.words
                ),
            )
            for line in track.lines
        )
        return replace(track, lines=tuple(lines))

    def warn_about_unused_labels(self) -> None:
        """Log the labels that matched no speaker, unless a speaker already has the new name."""
        present = {speaker.casefold() for speaker in self._present_speakers}
        for key, name in self._names.items():
            if not present & {key, name.casefold()}:
                log.warning(
                    "There is no speaker '%s' to rename. The speakers are: %s.",
                    self._labels[key],
                    ", ".join(self._present_speakers) or "none",
                )

    def _rename_lines(self, lines: Iterable[TimedLine]) -> tuple[TimedLine, ...]:
        return tuple(replace(line, speaker=self._get_name(line.speaker)) for line in lines)

    def _get_name(self, speaker: str | None) -> str | None:
        if not speaker:
            return None
        self._present_speakers[speaker] = None
        return self._names.get(speaker.casefold(), speaker)
