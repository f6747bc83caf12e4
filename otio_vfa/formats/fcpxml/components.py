"""Audio components: which channels of a clip play, in which role, when and at which gain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from xml.etree.ElementTree import Element

from otio_vfa.core.interval import Interval
from otio_vfa.formats.fcpxml.adjustments import Adjustment, iter_audio_adjustments
from otio_vfa.formats.fcpxml.document import read_count
from otio_vfa.formats.fcpxml.timing import (
    ALL_TIME,
    LocalClock,
    describe_element,
    map_interval,
    read_time,
)

DEFAULT_ROLE = "dialogue"
_MAX_CHANNEL_COUNT = 1024
_SINGLE_COMPONENT_CHANNEL_COUNTS = (0, 1, 2, 6)  # unknown, mono, stereo and 5.1


@dataclass(frozen=True)
class Component:
    """Audio channels of one asset, or the settings that an enclosing clip has for such channels.

    Attributes:
        role: ROLE.SUBROLE. Settings may name only ROLE, or no role.
        channels: Zero-based indices, counted through all streams. Empty for the default channels.
        spans: The intervals of timeline time in which it is neither trimmed nor muted.
    """

    role: str
    channels: tuple[int, ...] = ()
    spans: tuple[Interval[Fraction], ...] = (ALL_TIME,)
    adjustments: tuple[Adjustment, ...] = ()


@dataclass(frozen=True)
class ComponentSettings:
    """The `audio-channel-source` or `audio-role-source` elements of one clip."""

    components: tuple[Component, ...]
    is_by_channel: bool


def read_settings(owner: Element, clock: LocalClock) -> tuple[ComponentSettings, ...]:
    """Return the component settings of `owner`, in timeline time."""
    return tuple(
        ComponentSettings(
            tuple(_read_component(source, clock) for source in sources),
            is_by_channel=tag == "audio-channel-source",
        )
        for tag in ("audio-channel-source", "audio-role-source")
        if (sources := owner.findall(tag))
    )


def list_components(
    clip: Element, asset: Element, settings: Sequence[ComponentSettings]
) -> list[Component]:
    """Return the components of `clip` that play, after `settings` from the innermost outwards."""
    channel_count = min(read_count(asset, "audioChannels"), _MAX_CHANNEL_COUNT)
    role = clip.get("role") or clip.get("audioRole") or DEFAULT_ROLE
    components = [Component(_add_subrole(role, 1), _read_stream_channels(clip, asset))]
    has_role_settings = bool(settings) and not settings[0].is_by_channel
    if (
        clip.tag == "asset-clip"
        and has_role_settings
        and channel_count not in _SINGLE_COMPONENT_CHANNEL_COUNTS
    ):
        # Each channel of such an asset is a component, and only its subrole identifies it.
        components = [
            Component(_add_subrole(role, index + 1), (index,)) for index in range(channel_count)
        ]
    for clip_settings in settings:
        apply_settings = _select_channels if clip_settings.is_by_channel else _select_roles
        components = [
            selected
            for component in components
            for selected in apply_settings(component, clip_settings.components)
            if selected.spans
        ]
    return components


def _read_component(source: Element, clock: LocalClock) -> Component:
    def read_span(element: Element) -> Interval[Fraction]:
        if element.get("duration") is None:
            return ALL_TIME
        start = read_time(element, "start")
        return map_interval(clock.time_map, Interval(start, start + read_time(element, "duration")))

    is_audible = "0" not in (source.get("active"), source.get("enabled"))
    spans = read_span(source).subtract(map(read_span, source.findall("mute"))) if is_audible else []
    adjustments = tuple(iter_audio_adjustments(source, clock))
    return Component(source.get("role", ""), _read_channels(source), tuple(spans), adjustments)


def _read_channels(element: Element) -> tuple[int, ...]:
    numbers = element.get("srcCh", "").replace(",", " ").split()
    if not all(number.isdecimal() and 0 < int(number) <= _MAX_CHANNEL_COUNT for number in numbers):
        raise ValueError(f"the srcCh of {describe_element(element)} is not a list of channels")
    return tuple(dict.fromkeys(int(number) - 1 for number in numbers))


def _read_stream_channels(clip: Element, asset: Element) -> tuple[int, ...]:
    """`srcID` numbers the streams of `asset`, whose `audioChannels` is the sum over all of them."""
    channels, stream_index = _read_channels(clip), max(read_count(clip, "srcID") - 1, 0)
    stream_count = read_count(asset, "audioSources")
    if not stream_index or stream_index >= stream_count:
        return channels
    channels_per_stream = min(
        max(read_count(asset, "audioChannels") // stream_count, 1), _MAX_CHANNEL_COUNT
    )
    if max(channels, default=0) >= channels_per_stream:  # already counted through all streams
        return channels
    first_index = stream_index * channels_per_stream
    return tuple(first_index + index for index in channels or range(channels_per_stream))


def _add_subrole(role: str, number: int) -> str:
    return role if "." in role else f"{role}.{role}-{number}"


def _select_channels(component: Component, settings: Iterable[Component]) -> Iterator[Component]:
    """A clip that configures its channels lists every component, so the other channels are off."""
    for setting in settings:
        channels = tuple(
            index
            for index in setting.channels
            if not component.channels or index in component.channels
        )
        if channels:
            role = _add_subrole(setting.role or component.role, 1)
            yield replace(_apply_setting(component, setting), role=role, channels=channels)


def _select_roles(component: Component, settings: Iterable[Component]) -> Iterator[Component]:
    """A role that has no setting plays unchanged."""
    role = component.role.casefold()
    for setting in settings:
        if setting.role.casefold() in (role, role.partition(".")[0]):
            component = _apply_setting(component, setting)
    yield component


def _apply_setting(component: Component, setting: Component) -> Component:
    gaps = ALL_TIME.subtract(setting.spans)
    spans = tuple(part for span in component.spans for part in span.subtract(gaps))
    return replace(component, spans=spans, adjustments=component.adjustments + setting.adjustments)
