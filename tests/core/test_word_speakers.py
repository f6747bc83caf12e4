"""A line's speaker is on each of its words, in results and in their stored form."""

from dataclasses import replace

from otio_vfa.core.result_serialization import deserialize_result, serialize_result
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.timings import TimedPhone, TimedWord

WORDS = tuple(TimedWord("ah", (TimedPhone("a", start, start + 0.5),)) for start in (0.0, 1.0))
RESULT = ClipResult("ok", lines=(TimedLine(WORDS, "en", "ANNA"), TimedLine(WORDS, "en")))


def test_stored_words_have_a_speaker_only_if_it_is_known():
    document = serialize_result(RESULT)
    assert [word.get("speaker", "") for word in document["words"]] == ["ANNA", "ANNA", "", ""]
    assert deserialize_result(document) == RESULT


def test_words_that_were_stored_without_a_speaker_get_their_lines():
    document = serialize_result(RESULT)
    for word in document["words"]:
        word.pop("speaker", None)
    assert deserialize_result(document) == RESULT


def test_renaming_a_lines_speaker_renames_its_words():
    assert {word.speaker for word in replace(RESULT.lines[0], speaker="BEN").words} == {"BEN"}
