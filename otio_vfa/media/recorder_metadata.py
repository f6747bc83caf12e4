"""The iXML and `bext` metadata that a field recorder writes to a WAV file."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from wavinfo import WavInfoReader

_WAV_SIGNATURES = (b"RIFF", b"RF64", b"BW64")


@dataclass(frozen=True)
class RecorderMetadata:
    """Each field is empty if the file does not state it."""

    channel_names: dict[int, str] = field(default_factory=dict)  # by zero-based channel index
    slate: tuple[str, ...] = ()  # the scene and the take
    creation_time: datetime | None = None  # by the recorder's calendar clock, not its timecode


def read_recorder_metadata(path: Path) -> RecorderMetadata:
    """Return the metadata of `path`. It is empty for another format, or if it is malformed."""
    # The parser propagates arbitrary exceptions, and the audio is usable without its metadata.
    with suppress(Exception), path.open("rb") as file:
        header = file.read(12)
        if header[:4] in _WAV_SIGNATURES and header[8:] == b"WAVE":
            file.seek(0)
            reader = WavInfoReader(file, bext_encoding="latin_1")
            has_ixml = reader.ixml and reader.ixml.raw_xml.getroot() is not None
            return RecorderMetadata(
                _read_channel_names(reader) if has_ixml else {},
                tuple(filter(None, (reader.ixml.scene, reader.ixml.take))) if has_ixml else (),
                _read_creation_time(reader),
            )
    return RecorderMetadata()


def _read_channel_names(reader: WavInfoReader) -> dict[int, str]:
    if reader.ixml.raw_xml.find("TRACK_LIST") is None:
        return {}
    names = {}
    for list_index, track in enumerate(reader.ixml.track_list):
        # CHANNEL_INDEX is the recorder's input, which skips the inputs that were not armed.
        position = track.interleave_index.strip()
        if name := " ".join(track.name.split()):
            names[int(position) - 1 if position.isdecimal() else list_index] = name
    return names


def _read_creation_time(reader: WavInfoReader) -> datetime | None:
    if not reader.bext:
        return None
    # The standard allows several separators.
    digits = filter(str.isdecimal, reader.bext.originator_date + reader.bext.originator_time)
    with suppress(ValueError):
        return datetime.strptime("".join(digits), "%Y%m%d%H%M%S")
    return None
