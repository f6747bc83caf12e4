"""The declared roles of audio tracks: original dialogue or dub."""

from dataclasses import dataclass, replace
from pathlib import Path

from otio_vfa.core.edit_list import EditList, TrackPath
from otio_vfa.core.errors import InputError
from otio_vfa.core.path_labels import list_labels
from otio_vfa.core.settings import Settings


@dataclass(frozen=True)
class Roles:
    dialogue: list[TrackPath]  # the tracks that may be the original, the preferred one first
    language: str | None  # of the video clips and the dialogue
    dubs: dict[TrackPath, str]  # each dub's language, or ""
    names: dict[TrackPath, str]  # of all the audio tracks

    @classmethod
    def from_settings(cls, edit_list: EditList, settings: Settings) -> "Roles":
        """Read the roles from `settings`. Raises `InputError` if they name a nonexistent track."""
        names = {clip.track_path: clip.track_name for clip in edit_list.audio_clips}
        original = _resolve_track_options([settings.track] if settings.track else [], names)
        dubs = _resolve_track_options(list(settings.dub), names)
        language = next(iter(original.values()), "") or settings.language
        return cls(sorted((original or names).keys() - dubs.keys()), language, dubs, names)

    def find_tracks(self, name: str) -> tuple[TrackPath, ...]:
        return find_tracks(name, self.names)

    def with_languages(self, edit_list: EditList) -> EditList:
        """Return `edit_list` with missing languages filled in. A dub never inherits the original's."""
        return replace(
            edit_list,
            video_clips=[
                replace(clip, language=clip.language or self.language)
                for clip in edit_list.video_clips
            ],
            audio_clips=[
                replace(
                    clip,
                    language=clip.language or self.dubs.get(clip.track_path, self.language) or None,
                )
                for clip in edit_list.audio_clips
            ],
        )


def find_tracks(track_name: str, names: dict[TrackPath, str]) -> tuple[TrackPath, ...]:
    """Match by name, or else as A1, A2 and so on. A track created from a file has the file's label."""
    keys = {key.casefold() for key in (track_name, *list_labels(Path(track_name)))}
    track_paths = tuple(track_path for track_path, name in names.items() if name.casefold() in keys)
    return track_paths or tuple(track_path for track_path in names if f"a{track_path[0]}" in keys)


def _resolve_track_options(options: list[str], names: dict[TrackPath, str]) -> dict[TrackPath, str]:
    """Return the language, or "", of each track that a `NAME[=LANGUAGE]` option selects."""
    languages: dict[TrackPath, str] = {}
    for option in options:
        track_name, _, language = option.partition("=")
        if not (track_paths := find_tracks(track_name, names)):
            raise InputError(
                f"There is no audio track '{track_name}' with readable audio. "
                f"The tracks are: {', '.join(dict.fromkeys(names.values())) or 'none'}."
            )
        languages |= dict.fromkeys(track_paths, language)
    return languages
