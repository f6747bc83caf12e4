"""Languages without a row in languages.toml, scripts without spaces, and right-to-left text."""

import random
from fractions import Fraction

import pysubs2
import pytest

from otio_vfa import Settings
from otio_vfa.core.result_serialization import deserialize_result, serialize_result
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.text_files import read_text
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedPhone, TimedWord, join_words
from otio_vfa.formats.registry import FORMATS
from otio_vfa.language.detection import classify_language
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.phones import PHONE_CLASSES, get_phone_class_id
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.language.unspaced import split_token
from otio_vfa.timeline.results import ClipWithResult, TimelineResults
from otio_vfa.timeline.word_markers import build_word_markers

WHISPER_LANGUAGES = (
    "af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he "
    "hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne "
    "nl nn no oc pa pl ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk "
    "ur uz vi yi yo yue zh"
)
CHINESE_TEXT = "我们明天早上坐船出发，因为暴风雨就要来了，所以请大家今天晚上把所有的行李都准备好。"
HEBREW_TEXT = "iPhone הוא הטלפון החדש שלי!"


def make_results(text, language):
    lines, start = [], 1.0
    for line in build_pronounced_lines([Cue(text)], language):
        words = [
            TimedWord(
                word.text,
                (TimedPhone("a", start, start := start + 0.25),),
                is_joined=word.is_joined,
            )
            for word in line.words
        ]
        lines.append(TimedLine(tuple(words), language))
    result = deserialize_result(serialize_result(ClipResult("ok", lines=tuple(lines))))
    return TimelineResults("a", Timebase(Fraction(25)), 600, [ClipWithResult(0, "a", "V1", result)])


def test_every_language_of_whisper_has_a_voice():
    assert [code for code in WHISPER_LANGUAGES.split() if not pronounce(["mama"], code)[0]] == []


@pytest.mark.parametrize(
    ("language", "word", "expected_classes"),
    [
        ("ko", "나무", "n ə m u"),
        ("hi", "पानी।", "p a n i"),
        ("ru", "в", "v"),
        ("pt", "é", "ɛ"),
        ("fr", "y", "i"),
        ("el", "η", "i"),
        ("ar", "عن", "h a n"),
        ("vi", "đến", "d e n"),
        ("zh-TW", "家", "tʃ i ɑ"),
        ("zh", "是", "ʃ ɪ"),
        ("ja", "山", "j a m a"),
        ("th", "ไป", "p a i"),
        ("mn", "ном", "n o m"),
        ("iw", "שלום", "ʃ a l o m"),
    ],
)
def test_word_is_pronounced_with_the_nearest_classes(language, word, expected_classes):
    (line,) = build_pronounced_lines([Cue(word)], language)
    assert [PHONE_CLASSES[phone.class_id] for phone in line.words[0].phones] == (
        expected_classes.split()
    )


def test_every_ipa_letter_has_a_class():
    letters = "ʈɖcɟqɢʔɱɳɲɴʙʀⱱɽɸβʂʐçʝɣχħʕɦɬɮʋɻɰɭʎʟɓɗʄɠʛʍɥʜʢʡɕʑɺɧɨʉɯʏɘɵɤœɜɞɐɶɒ"
    assert [letter for letter in letters if get_phone_class_id(letter) is None] == []


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("zh", "他说：“我买了2.5个Wi-Fi。”你好！", ["他|说：|“我|买|了|2.5|个|Wi-Fi。”", "你好！"]),
        ("ja", "私は東京へ行きました。はい。", ["私|は|東京|へ|行きました。", "はい。"]),
        ("th", "สวัสดีครับ ขอบคุณ", ["สวัสดี|ครับ|ขอบคุณ"]),
        ("hi", "यह घर है। वह कौन है?", ["यह|घर|है।", "वह|कौन|है?"]),
    ],
)
def test_text_is_split_into_sentences_and_words(language, text, expected):
    lines = build_pronounced_lines([Cue(text)], language)
    assert ["|".join(word.text for word in line.words) for line in lines] == expected
    assert join_words(word for line in lines for word in line.words) == text


@pytest.mark.parametrize("language", ["zh", "ja", "th"])
def test_splitting_loses_no_character(language):
    rng = random.Random(language)
    for _ in range(200):
        token = "".join(
            rng.choices("我们東京はでしたカーไปครับ「」。，（“”$%3.aB-😀", k=rng.randint(1, 12))
        )
        words = split_token(token, language)
        assert join_words(words) == token
        assert len(words) == 1 or all(normalize_word(word.text) for word in words)


def test_indic_vowel_signs_distinguish_words():
    assert len({normalize_word(word) for word in ("का", "की", "के")}) == 3


@pytest.mark.parametrize(
    ("text", "language"), [("네.", "ko"), ("はい", "ja"), ("Aku sudah tidak tahan.", "id")]
)
def test_language_of_a_short_text_is_detected(text, language):
    assert classify_language(text)[0] == language


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_chinese_subtitles_have_no_spaces_and_half_as_many_characters(format_name):
    text = FORMATS[format_name].write(make_results(CHINESE_TEXT, "zh"), Settings()).text
    rows = [row for cue in pysubs2.SSAFile.from_string(text) for row in cue.plaintext.split("\n")]
    assert "".join(rows) == CHINESE_TEXT
    assert max(map(len, rows)) <= 21


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_right_to_left_subtitles_are_embedded_and_read_back_unchanged(format_name):
    text = FORMATS[format_name].write(make_results(HEBREW_TEXT, "he"), Settings()).text
    (cue,) = pysubs2.SSAFile.from_string(text)
    assert cue.plaintext == f"\u202b{HEBREW_TEXT}\u202c"
    assert build_pronounced_lines([Cue(cue.plaintext)], "he")[0].text == HEBREW_TEXT


def test_line_markers_keep_the_spacing_and_the_direction():
    assert (
        next(build_word_markers(make_results("我们明天出发。", "zh"), False)).name
        == "我们明天出发。"
    )
    marker = next(build_word_markers(make_results(HEBREW_TEXT, "he"), False))
    assert (marker.name, marker.comment) == (HEBREW_TEXT, f"\u202b{HEBREW_TEXT}\u202c")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Мы отплываем завтра утром, пока не началась буря."),
        ("cp932", "私たちは明日の朝、嵐が来る前に出発します。"),
        ("gb18030", CHINESE_TEXT),
        ("cp949", "우리는 폭풍이 오기 전에 내일 아침에 떠납니다."),
        ("cp1256", "سنغادر صباح الغد قبل أن تأتي العاصفة."),
        ("cp1252", "Où est l’été ? Déjà passé."),
    ],
)
def test_script_in_its_windows_code_page_is_read(tmp_path, encoding, text):
    (path := tmp_path / "script.txt").write_bytes(text.encode(encoding))
    assert read_text(path) == text
