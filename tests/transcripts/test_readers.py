"""Text-based transcript formats: encodings, speakers, times and malformed input."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.errors import InputError
from tests.helpers.transcript_reading import read_cues

EXPECTED_CUES = [("ANNA", "Où est le café?", 1.0), ("BEN", "Déjà fermé, je crois.", 3.4)]
FILE_CONTENTS = {
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nANNA: <i>Où est\nle café?</i>\n\n"
    "2\n00:00:03,400 --> 00:00:05,000\n{\\an8}BEN: Déjà fermé, je crois.\n",
    "a.vtt": "WEBVTT\n\nNOTE draft\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v ANNA>Où est le café?\n\n"
    "NOTE check this\n\nreply\n00:03.400 --> 00:05.000\n<v.loud BEN>Déjà <00:04.000>fermé, je crois.</v>\n",
    "a.ass": "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    "Dialogue: 0,0:00:03.40,0:00:05.00,Default,BEN,0,0,0,,Déjà fermé, je crois.\n"
    "Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,not spoken\n"
    "Dialogue: 0,0:00:01.00,0:00:02.00,Default,ANNA,0,0,0,,{\\i1}Où est\\Nle café?\n",
    "a.csv": "Reel 1 ADR;;;\n\nTC In;TC Out;Character;Line\n"
    "00:00:03:10;00:00:05:00;BEN;Déjà fermé, je crois.\n"
    ";;;\n00:00:01:00;00:00:02:00;ANNA;Où est le café?\n",
    "resolve.csv": '"1","00:00:01:00","00:00:02:00","ANNA","Où est le café?","False"\n'
    '"2","00:00:03:10","00:00:05:00","BEN","Déjà fermé, je crois.","False"\n',
    "dialogue.txt": "ANNA: Où est le café?\nBEN (off): Déjà fermé, je crois.\n",
    "spaced.txt": "INT. HALL\n\nANNA\n\n(beat)\n\nOù est le café?\n\nBen shrugs.\n\n"
    "BEN\n(low)\n\nDéjà fermé, je crois.\n",
    "screenplay.txt": "FADE IN:\n\n1 EXT. STREET - DAY\n\nAnna hurries past the shutters.\nBANG!\n\n"
    "          ANNA (V.O.)\n     Où est\n     le café?\n\nBen shrugs.\n\n"
    "          BEN (CONT'D)\n     Déjà fermé, je crois.\n\n                CUT TO:\n",
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r"), ("cp1252", "\r\n")],
)
def test_all_formats_and_encodings_yield_the_same_cues(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(FILE_CONTENTS[name], encoding, newline=newline)
    expected = [
        (speaker, text, None if name.endswith("txt") else start)
        for speaker, text, start in EXPECTED_CUES
    ]
    assert [(cue.speaker, cue.text, cue.start) for cue in read_cues(tmp_path / name)] == expected


def test_prose_with_a_colon_keeps_every_word(tmp_path):
    (tmp_path / "a.txt").write_text("Listen: this matters.\nOK\nIt really does.")
    assert (
        " ".join(cue.text for cue in read_cues(tmp_path / "a.txt"))
        == "Listen: this matters. OK It really does."
    )


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", b"Hello,there\n1,2", "No header row"),
        ("a.csv", b"in,text\n00:00:01:27,Hello", "Row 2: '00:00:01:27' is not a time at 25 fps"),
        ("a.csv", b"in,text\n1,Well, hello", "Row 2 has more cells"),
        ("a.srt", b"just words", "no subtitles"),
        ("a.TextGrid", b"just words", "not a TextGrid"),
        ("a.txt", bytes(range(200)), "not plain text"),
        ("a.txt", "Déjà là, au caf".encode() + b"\xe9", "mixes encodings"),
        ("a.txt", b"Au caf\xe9, " + "déjà.".encode(), "mixes encodings"),
    ],
)
def test_invalid_file_error_names_the_cause(tmp_path, name, content, expected_message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_cues(tmp_path / name)


@given(
    st.sampled_from(sorted(FILE_CONTENTS)),
    st.integers(0, 300),
    st.integers(0, 40),
    st.text(max_size=8),
)
def test_corrupted_file_parses_or_raises_input_error(
    tmp_path_factory, name, offset, deleted_count, inserted_text
):
    path = tmp_path_factory.getbasetemp() / f"damaged-{name}"
    path.write_text(
        FILE_CONTENTS[name][:offset]
        + inserted_text
        + FILE_CONTENTS[name][offset + deleted_count :],
        "utf-8",
    )
    try:
        cues = read_cues(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(cue.text.strip() for cue in cues)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bobby_words.TextGrid", "BOBBY RIPPED THE LEDGER"),
        ("mary_short.TextGrid", "mary rolled the barrel"),
        ("cue_tags.vtt", "When the moon hits your eye Like a big-a pizza pie That's amore"),
        ("youtube_auto.vtt", "yeah what this will happen is I'm telling"),
    ],
)
def test_sample_files_yield_the_expected_text(shared, name, expected):
    assert (
        " ".join(cue.text for cue in read_cues(shared / "samples" / "transcripts" / name))
        == expected
    )


def test_phone_only_textgrid_is_rejected(shared):
    with pytest.raises(InputError, match="no tier of words"):
        read_cues(shared / "samples" / "transcripts" / "bobby_phones_elan.TextGrid")


@pytest.mark.parametrize("text", ["Sí", "Où?", "Größe", "Não é só você."])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_short_text_preserves_diacritics(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_text(text, encoding)
    assert [cue.text for cue in read_cues(tmp_path / "a.txt")] == [text]


def test_guessed_encoding_logs_a_warning(tmp_path, caplog):
    text = "Es wäre schön, wenn wir früher führen."
    (tmp_path / "a.txt").write_text(text, "mac_roman")
    assert [cue.text for cue in read_cues(tmp_path / "a.txt")] == [text]
    assert "guessed to be MacRoman" in caplog.text


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_trailing_blank_lines_are_ignored(tmp_path, name):
    (tmp_path / name).write_text(FILE_CONTENTS[name] + "\n" * 60_000, "utf-8")
    assert [cue.text for cue in read_cues(tmp_path / name)] == [
        text for _, text, _ in EXPECTED_CUES
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\r\n", "\n\n"])
def test_subtitles_preserve_digit_lines_and_split_speakers(tmp_path, newline):
    text = "1\n00:00:01,000 --> 00:00:02,000\nANNA: When?\nBEN: In\n1984\n\n"
    text += "2\n00:00:03,000 --> 00:00:04,000\n2020\n"
    (tmp_path / "a.srt").write_bytes(text.replace("\n", newline).encode())
    assert [(cue.speaker, cue.text) for cue in read_cues(tmp_path / "a.srt")] == [
        ("ANNA", "When?"),
        ("BEN", "In 1984"),
        (None, "2020"),
    ]
