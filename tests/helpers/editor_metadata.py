"""Effects, channel mappings and multicam clips in the form in which editors export them."""

import opentimelineio as otio

from tests.helpers.builders import make_time_range

PREMIERE_SEQUENCE = {"VideoResolution": {"width": 1920, "height": 1080}}


def make_resolve_effect(enabled=True, **values):
    """A value that is a dict gives keyframes by frame, and a list gives one on every frame."""
    parameters = []
    for name, value in values.items():
        keyframes = dict(enumerate(value)) if isinstance(value, list) else value
        parameters.append(
            {
                "Parameter ID": name.replace("_", " "),
                "Parameter Value": 0 if isinstance(keyframes, dict) else value,
                "Key Frames": {
                    str(frame): {"Value": level}
                    for frame, level in (keyframes.items() if isinstance(keyframes, dict) else ())
                },
            }
        )
    metadata = {"Resolve_OTIO": {"Enabled": enabled, "Parameters": parameters}}
    return otio.schema.Effect(metadata=metadata)


def make_premiere_effect(match_name, values):
    """`values` is by parameter ID. A list gives (source frame, value) keyframes."""
    parameters = [
        {
            "ID": parameter_id,
            "Keyframes": [
                {"Position": otio.opentime.RationalTime(frame, 25), "Value": level}
                for frame, level in value
            ],
        }
        if isinstance(value, list)
        else {"ID": parameter_id, "StartValue": {"Value": value}}
        for parameter_id, value in values.items()
    ]
    metadata = {"PremierePro_OTIO": {"MatchName": match_name, "Parameters": parameters}}
    return otio.schema.Effect(metadata=metadata)


def make_aaf_effect(operation, **parameters):
    metadata = {"AAF": {"Operation": {"Name": operation}, "Parameters": parameters}}
    return otio.schema.Effect(metadata=metadata)


def make_premiere_channels(indices, group=0):
    """An index of None is an unused channel."""
    entries = [{} if index is None else {"SecondaryChannelIndex": index} for index in indices]
    fields = {"AudioChannels": {"SecondaryAssignments": entries}}
    return {"PremierePro_OTIO": {**fields, "OriginalChannelGroupIndex": group}}


def make_nest(name, tracks, start, frame_count, metadata):
    return otio.schema.Stack(name, tracks, make_time_range(start, frame_count), metadata=metadata)
