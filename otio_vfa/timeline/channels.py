"""The audio channels that a clip plays, from each editor's metadata on the clip and its nests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import opentimelineio as otio

from otio_vfa.core.errors import InputError, NoEvidenceError
from otio_vfa.core.media_ranges import Channel, list_channels
from otio_vfa.timeline.editors import FCPXML_NAMESPACE
from otio_vfa.timeline.values import get_metadata_list, get_metadata_value, iter_lineage

# Added to a clip by the AAF reader: its channel, counted from 1 through the master clip.
AAF_CHANNEL_KEY = "PhysicalTrackNumber"
# Added to a clip by the FCPXML reader: its channels, counted from 0 through all streams.
FCPXML_CHANNELS_KEY = "channels"
_XML_CHANNEL_COUNTS = {"mono": 1, "stereo": 2, "5.1": 6}
_MAPPING_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_MAPPING_MESSAGE = (
    "The clip's channel mapping does not fit its file. Choose with --stream and --channel."
)


def build_channel_metadata(channels: Iterable[Channel]) -> dict:
    """Return the metadata of a clip that plays `channels`, in Resolve's form."""
    entries = [
        {"Source Track ID": stream, "Source Channel ID": channel} for stream, channel in channels
    ]
    return {"Resolve_OTIO": {"Channels": entries}}


def locate_resolve_channels(channel_counts: Sequence[int]) -> dict[Channel, Channel]:
    """Return Resolve's source track and channel for each channel of streams with `channel_counts`.

    A stereo stream is one track, and each channel of any other stream is a track of its own.
    """
    positions, track = {}, -1
    for stream, channel in list_channels(channel_counts):
        track_channel = channel if channel_counts[stream] == 2 else 0
        track += not track_channel
        positions[stream, channel] = track, track_channel
    return positions


def read_played_channels(clip: otio.schema.Clip, channel_counts: Sequence[int]) -> list[Channel]:
    """Return the channels of `clip` that its nests pass on, or an empty list if none is selected.

    Raises `InputError` if a mapping does not fit a file whose streams have `channel_counts`, and
    `NoEvidenceError` if a nest selects only channels on which `clip` is silent.
    """
    channels = read_channel_mapping(clip, channel_counts)
    for track, nest in pairwise(iter_lineage(clip)):
        if not isinstance(nest, otio.schema.Stack) or not (outputs := _read_nest_outputs(nest)):
            continue
        inputs = channels or list_channels(channel_counts)
        # Any other track pans its clips, so that a mono clip is on both sides of a stereo nest.
        if _has_direct_outputs(track) or (len(inputs) == 2 and outputs in ([0], [1])):
            channels = [inputs[index] for index in outputs if 0 <= index < len(inputs)]
            if not channels:
                raise NoEvidenceError(
                    f"'{nest.name}' plays channel {outputs[0] + 1} of the clip, which has only "
                    f"{len(inputs)}, so it is silent."
                )
    return channels


def read_channel_mapping(clip: otio.schema.Clip, channel_counts: Sequence[int]) -> list[Channel]:
    """Return the channels that `clip` itself selects, or an empty list if it has no mapping.

    Raises `InputError` if the mapping does not fit a file whose streams have `channel_counts`.
    """
    try:
        return (
            _read_resolve_mapping(clip.metadata, channel_counts)
            or _read_premiere_mapping(clip.metadata, channel_counts)
            or _read_xml_mapping(clip.metadata, channel_counts)
            or _read_fcpxml_mapping(clip.metadata, channel_counts)
            or _read_avid_mapping(clip, channel_counts)
        )
    except _MAPPING_ERRORS as error:
        raise InputError(_MAPPING_MESSAGE) from error


def _read_nest_outputs(nest: otio.schema.Stack) -> list[int]:
    """Return the zero-based output channels of `nest` that play, or an empty list for all."""
    try:
        return (
            [channel for track, channel in _read_resolve_pairs(nest.metadata) if not track]
            or _read_premiere_indices(nest.metadata)
            or list(_read_xml_indices(nest.metadata))
        )
    except _MAPPING_ERRORS as error:
        raise InputError(_MAPPING_MESSAGE) from error


def _has_direct_outputs(track: otio.core.Item) -> bool:
    """Return whether each channel of a clip on `track` goes to the output of the same number."""
    metadata = track.metadata
    return (
        str(get_metadata_value(metadata, "Resolve_OTIO", "Audio Type")).startswith("Adaptive")
        or get_metadata_value(metadata, "PremierePro_OTIO", "AudioChannels", "ChannelType")
        == "Multi Channel"
    )


def _read_resolve_pairs(metadata: Mapping) -> list[tuple[int, int]]:
    entries = metadata.get("Resolve_OTIO", {}).get("Channels", [])
    return [(int(entry["Source Track ID"]), int(entry["Source Channel ID"])) for entry in entries]


def _read_resolve_mapping(metadata: Mapping, channel_counts: Sequence[int]) -> list[Channel]:
    """Resolve divides a file's channels into tracks of its own, which are its streams by default."""
    pairs = [pair for pair in _read_resolve_pairs(metadata) if min(pair) >= 0]
    # A stream with no decoder has no channels, and decoding it gives the reason.
    if all(
        track < len(channel_counts) and not 0 < channel_counts[track] <= channel
        for track, channel in pairs
    ):
        return pairs
    widths: dict[int, int] = defaultdict(int)
    for track, channel in pairs:
        widths[track] = max(widths[track], channel + 1)
    # A track that the clip does not use is taken to be as wide as the first one that it does.
    default_width, channels = widths[min(widths)], list_channels(channel_counts)
    return [
        channels[
            track * default_width
            + sum(width - default_width for other, width in widths.items() if other < track)
            + channel
        ]
        for track, channel in pairs
    ]


def _read_premiere_indices(metadata: Mapping) -> list[int]:
    """The unused channels of a multichannel clip have empty entries."""
    keys = "PremierePro_OTIO", "AudioChannels", "SecondaryAssignments"
    entries = get_metadata_list(metadata, *keys)
    return [int(entry["SecondaryChannelIndex"]) for entry in entries if entry]


def _read_premiere_mapping(metadata: Mapping, channel_counts: Sequence[int]) -> list[Channel]:
    """An index counts within a source track: a stream, or one channel of a polyphonic stream."""
    if not (indices := _read_premiere_indices(metadata)):
        return []
    channels = list_channels(channel_counts)
    # By default, the clips that Premiere makes of a file take its channels in order.
    group = int(get_metadata_value(metadata, "PremierePro_OTIO", "OriginalChannelGroupIndex") or 0)
    default_channels = channels[group * len(indices) :][: len(indices)]
    if len(default_channels) == len(indices) and all(
        index == channel or (index == 0 and channel_counts[stream] > 2)
        for index, (stream, channel) in zip(indices, default_channels, strict=True)
    ):
        return default_channels
    return [channels[index] for index in dict.fromkeys(indices)]


def _read_xml_first_index(metadata: Mapping) -> int:
    return int(get_metadata_value(metadata, "fcp_xml", "sourcetrack", "trackindex") or 0) - 1


def _read_xml_indices(metadata: Mapping) -> range:
    """XML has one item for each channel of a clip, and only the first item is read."""
    first_index = _read_xml_first_index(metadata)
    channel_type = str(get_metadata_value(metadata, "fcp_xml", "@premiereChannelType"))
    channel_count = _XML_CHANNEL_COUNTS.get(channel_type, 0) if first_index >= 0 else 0
    return range(first_index, first_index + channel_count)


def _read_xml_mapping(metadata: Mapping, channel_counts: Sequence[int]) -> list[Channel]:
    channels = list_channels(channel_counts)
    if indices := _read_xml_indices(metadata):
        return [channels[indices.start], *channels[indices.start + 1 : indices.stop]]
    # Other programs omit the clip's channel count, so a stream's first channel may stand for all.
    if not 0 < (first_index := _read_xml_first_index(metadata)) < len(channels):
        return []
    stream, channel = channels[first_index]
    return [(stream, channel)] if channel else [pair for pair in channels if pair[0] == stream]


def _read_fcpxml_mapping(metadata: Mapping, channel_counts: Sequence[int]) -> list[Channel]:
    indices = get_metadata_list(metadata, FCPXML_NAMESPACE, FCPXML_CHANNELS_KEY)
    return [list_channels(channel_counts)[index] for index in indices]


def _read_avid_mapping(clip: otio.schema.Clip, channel_counts: Sequence[int]) -> list[Channel]:
    channels = list_channels(channel_counts)
    if number := get_metadata_value(clip.metadata, "AAF", AAF_CHANNEL_KEY):
        # Avid's own media has a file for each channel, which the number does not index.
        return [channels[number - 1]] if 0 < number <= len(channels) > 1 else []
    # Avid's OTIO has only the track of a linked QuickTime file, in which the video is track 1.
    keys = "AAF", "MobAttributeList", "_SAVED_AAF_PHYSICAL_TRACK_NUMBER"
    number = get_metadata_value(getattr(clip.media_reference, "metadata", None), *keys)
    is_quicktime = get_metadata_value(clip.metadata, "AAF", "UserComments", "Video") == "QTFF"
    if not (number and is_quicktime and len(channel_counts) > 1):
        return []
    return [pair for pair in channels if pair[0] == number - 2]
