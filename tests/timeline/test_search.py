"""Finding phrases that are misspelled or misheard, by speaker, and as whole sentences."""

import json

import opentimelineio as otio
import pytest

from otio_vfa import OtioVfaError, find
from tests.helpers.builders import invoke_cli, save_otio
from tests.helpers.interviews import Take, list_played_words, make_interview

SENTENCES = [
    ("Anna", "Katherine took two motorcycles to the harbour in 1984."),
    ("Ben", "My other friend Kathryn, our co-founder, left in 1985."),
    ("Anna", "Her mother paid 20 dollars for the night at the harbour."),
]


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    root = make_interview(Take("A001", SENTENCES), has_phones=True)
    return save_otio(root, tmp_path_factory.mktemp("search") / "cut.otio")


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("harbor", ["harbour", "harbour."]),
        ("motercycle", ["motorcycles"]),
        ("frend", ["friend"]),
        ("Catherine", ["Katherine", "Kathryn,"]),
        ("cofounder", ["co-founder,"]),
        ("founder", ["co-founder,"]),
        ("twenty dollars", ["20 dollars"]),
        ("the knight", ["the night"]),
        ("mother", ["mother"]),
        ("two", ["two"]),
        ("in 1984", ["in 1984."]),
        ("1986", []),
        ("elephant", []),
    ],
)
def test_near_matches_are_found_and_other_words_are_not(cut, phrase, expected):
    assert [hit.text for hit in find(phrase, cut)] == expected


def test_exact_omits_near_matches(cut):
    assert [hit.text for hit in find("KATHERINE", cut, exact=True)] == ["Katherine"]
    assert not find("harbor", cut, exact=True)


def test_speakers_filter_the_hits(cut):
    assert [hit.text for hit in find("Katherine", cut, speakers="ben")] == ["Kathryn,"]
    with pytest.raises(OtioVfaError, match=r"no speaker 'Carl'\. The speakers are Anna, Ben"):
        find("harbour", cut, speakers=["Anna", "Carl"])


def test_a_script_without_spaces_is_searched_inside_words(tmp_path):
    root = make_interview(Take("B001", [(None, "我们|把|农场|搬到|海湾。")], "zh"))
    (hit,) = find("场搬到", save_otio(root, tmp_path / "a.otio"))
    assert (hit.text, hit.line) == ("农场搬到", "我们把农场搬到海湾。")


def test_sentences_are_listed_once_with_source_timecode(cut, tmp_path):
    json_path, output = tmp_path / "hits.json", tmp_path / "selects.otio"
    result = invoke_cli("find", "the", cut, "--sentence", "--json", json_path, "-o", output)
    assert "14:00:01:00" in result.output
    hits = json.loads(json_path.read_text())
    assert [(hit["speaker"], hit["text"]) for hit in hits] == SENTENCES[::2]
    assert (hits[0]["in"], hits[0]["source_out"]) == ("01:00:01:00", "14:00:04:13")
    words = list_played_words(otio.adapters.read_from_file(str(output)))
    assert " ".join(text for *_, text in words) == " ".join(hit["text"] for hit in hits)


def test_no_hit_writes_an_empty_list(cut, tmp_path):
    assert invoke_cli("find", "elephant", cut, "--json", tmp_path / "a.json").exit_code == 1
    assert json.loads((tmp_path / "a.json").read_text()) == []
