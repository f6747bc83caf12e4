"""XML and EDLs have the limits of .otio, and those within them are read in polynomial time."""

import pytest

from otio_vfa.core.errors import InputError
from otio_vfa.formats.timeline_files import read_timeline
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.linker import Linker

RATE = "<rate><timebase>25</timebase><ntsc>FALSE</ntsc></rate>"
TIMES = f"{RATE}<start>0</start><end>10</end><in>0</in><out>10</out>"
CLIP = f"<clipitem>{TIMES}<file><pathurl>a.mov</pathurl></file></clipitem>"
TIMECODES = "00:00:00:00 00:00:01:00 01:00:00:00 01:00:01:00"


def build_sequence(items, name=None):
    attributes = f' id="{name}"' if name else ""
    media = f"<media><video><track>{items}</track></video></media>"
    return f"<sequence{attributes}>{RATE}{media}</sequence>"


def build_inline_nests(depth):
    start, end = build_sequence(f"<clipitem>{TIMES}|</clipitem>").split("|")
    return start * depth + build_sequence(CLIP) + end * depth


def build_referenced_nests(indices):
    return "".join(
        build_sequence(f'<clipitem><sequence id="s{index + 1}"/></clipitem>', f"s{index}")
        for index in indices
    )


def build_doubling_clips(depth):
    def build_clip(index):
        nest = build_sequence(f'<clipitem id="c{index + 1}"/>' * 2)
        return f'<clipitem id="c{index}">{nest}</clipitem>'

    return build_sequence("".join(map(build_clip, range(depth))))


def read_clips(path, text):
    path.write_text(text)
    (timeline,) = flatten_timeline(read_timeline(path, Linker(path.parent, (), ())))
    return timeline.clips


TOO_DEEP, TOO_MANY = "nests more than 64 deep", "more than 100,000 clips"
OVERSIZED_XML = {
    "one nest too many": (build_inline_nests(32), TOO_DEEP),
    "inline nests": (build_inline_nests(5000), TOO_DEEP),
    "referenced nests": (build_referenced_nests(range(5000)), TOO_DEEP),
    "innermost first": (build_referenced_nests(reversed(range(100))), TOO_DEEP),
    "other elements": ("<bin>" * 200_000 + "</bin>" * 200_000, TOO_DEEP),
    "sequence cycle": (build_sequence('<clipitem><sequence id="s"/></clipitem>', "s"), TOO_DEEP),
    "file cycle": (
        build_sequence('<clipitem><file id="f"><file id="f"/></file></clipitem>'),
        TOO_DEEP,
    ),
    "clips": (build_sequence("<clipitem/>" * 100_001), TOO_MANY),
    "generators": (build_sequence("<generatoritem/>" * 100_001), TOO_MANY),
    "doubling clips": (build_doubling_clips(25), TOO_MANY),
    "repeated large clip": (
        build_sequence(
            f'<clipitem id="c">{"<a/>" * 9000}</clipitem>' + '<clipitem id="c"/>' * 9000
        ),
        "XML elements",
    ),
}


@pytest.mark.parametrize("name", OVERSIZED_XML)
def test_xml_past_a_limit_is_rejected(tmp_path, name):
    content, message = OVERSIZED_XML[name]
    with pytest.raises(InputError, match=message):
        read_clips(tmp_path / "a.xml", f"<xmeml>{content}</xmeml>")


def test_the_deepest_allowed_xml_is_read(tmp_path):
    (clip,) = read_clips(tmp_path / "a.xml", f"<xmeml>{build_inline_nests(31)}</xmeml>")
    assert clip.clip.media_reference.target_url == "a.mov"


@pytest.mark.parametrize(("channel", "event_count"), [("V", 100_001), ("AA/V", 33_334)])
def test_an_edl_past_the_clip_limit_is_rejected_before_parsing(tmp_path, channel, event_count):
    """The events overlap, so the adapter would raise a different error."""
    events = (f"{index % 999 + 1:03} AX {channel} C {TIMECODES}\n" for index in range(event_count))
    with pytest.raises(InputError, match=TOO_MANY):
        read_clips(tmp_path / "a.edl", "".join(events))


def test_a_dissolve_counts_as_one_clip(tmp_path, monkeypatch):
    monkeypatch.setattr("otio_vfa.formats.cmx3600.MAX_CLIP_COUNT", 2)
    text = (
        f"001 A V C {TIMECODES}\n"
        "002 A V C 00:00:01:00 00:00:01:00 01:00:01:00 01:00:01:00\n"
        "002 B V D 010 00:00:00:00 00:00:01:00 01:00:01:00 01:00:02:00\n"
    )
    assert len(read_clips(tmp_path / "a.edl", text)) == 2


def test_an_edl_padded_with_whitespace_is_read(tmp_path):
    newlines, spaces = "\n" * 300_000, " " * 300_000
    text = f"{newlines}TITLE: padded\n001 AX{spaces}V C {TIMECODES}{newlines}"
    assert len(read_clips(tmp_path / "a.edl", text)) == 1
