"""FCPXML documents for tests."""

from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.timeline.flatten import flatten_timeline

_FORMATS = """
<format id="hd" frameDuration="1/25s" width="1920" height="1080"/>
<format id="uhd" frameDuration="1/25s" width="3840" height="2160"/>
"""
_ASSETS = {
    "a": 'hasVideo="1" format="hd" hasAudio="1" audioSources="1" audioChannels="2"',
    "b": 'hasVideo="1" format="hd" hasAudio="1" audioSources="4" audioChannels="4"',
    "mute": 'hasVideo="1" format="uhd"',
    "poly": 'hasAudio="1" audioSources="1" audioChannels="4"',
}


def make_fcpxml(spine, resources="", frame_duration="1/25s", start="0s"):
    """Return a project in Final Cut's formatting, with the assets `a`, `b`, `mute` and `poly`."""
    assets = "".join(
        f'<asset id="{name}" name="{name}" start="0s" duration="9000s" {attributes}>'
        f'<media-rep kind="original-media" src="file:///Media/{name}.mov"/></asset>\n'
        for name, attributes in _ASSETS.items()
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE fcpxml>

<fcpxml version="1.13">
<resources>
<format id="project" frameDuration="{frame_duration}" width="1920" height="1080"/>
{_FORMATS}{assets}{resources}</resources>
<library><event name="Event"><project name="Cut">
<sequence format="project" tcStart="{start}" tcFormat="NDF"><spine>{spine}</spine></sequence>
</project></event></library>
</fcpxml>
"""


def make_compound(resource_id, spine, start="0s"):
    sequence = f'<sequence format="hd" tcStart="{start}"><spine>{spine}</spine></sequence>'
    return f'<media id="{resource_id}">{sequence}</media>'


def flatten_fcpxml(*arguments, **options):
    (flat,) = flatten_timeline(read_fcpxml(make_fcpxml(*arguments, **options)))
    return flat
