"""Pronunciation, sentence segmentation, number verbalization and language detection."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.language import espeak
from otio_vfa.language.config import LANGUAGE_CONFIGS, LANGUAGES, LanguageConfig, NumberConfig
from otio_vfa.language.detection import detect_text_language
from otio_vfa.language.numbers.expansion import expand_numbers
from otio_vfa.language.phones import get_phone_class_id
from otio_vfa.language.pronunciation import MAX_PRONUNCIATIONS_PER_WORD
from otio_vfa.language.segmentation import MAX_LINE_WORDS, Cue, build_pronounced_lines


def transcribe_words(text, language="en"):
    """Return the IPA of each word of `text`, keyed by the written word."""
    words = (word for line in build_pronounced_lines([Cue(text)], language) for word in line.words)
    return {word.text: "".join(phone.ipa for phone in word.phones) for word in words}


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("en", "1984,", "nineteen eighty-four"),
        ("en", "$5", "five dollars"),
        ("en", "“Don’t!”", "don't"),
        ("fr", "12", "douze"),
        ("de", "7", "sieben"),
        ("es", "1000", "mil"),
        ("it", "3", "tre"),
        ("pt-BR", "8", "oito"),
    ],
)
def test_written_and_spoken_forms_have_the_same_phones(language, written, spoken):
    expected = "".join(transcribe_words(spoken, language).values())
    assert transcribe_words(written, language)[written] == expected


def test_unknown_words_and_elisions_are_pronounced():
    assert transcribe_words("Zorblatt")["Zorblatt"].startswith("z")
    assert transcribe_words("l’homme", "fr") == {"l’homme": "lɔm"}


def test_stage_directions_are_omitted_and_titles_do_not_end_sentences():
    lines = build_pronounced_lines([Cue("[laughs] Dr. Who (softly) left. Why?")], "en")
    assert [line.text for line in lines] == ["Dr. Who left.", "Why?"]


def test_transcript_in_another_script_than_its_language_is_rejected():
    with pytest.raises(NoEvidenceError, match="pronounced as 'en'"):
        transcribe_words("你好")


@given(
    st.text(st.characters(codec="utf-8", max_codepoint=0x2FFF), max_size=200),
    st.sampled_from(LANGUAGES),
)
def test_any_text_yields_bounded_lines_of_valid_phones(text, language):
    lines = build_pronounced_lines([Cue(f"ok {text}")], language)
    assert all(0 < len(line.words) <= MAX_LINE_WORDS for line in lines)
    phones = [phone for line in lines for word in line.words for phone in word.phones]
    assert phones
    assert all(get_phone_class_id(phone.ipa) == phone.class_id for phone in phones)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("No.", "en"),
        ("No sé nada de eso", "es"),
        ("Ik weet niet waar de boot gebleven is.", "nl"),
        ("Nous partons demain matin avant la tempête.", "fr"),
        ("Wir fahren morgen früh vor dem Sturm.", "de"),
        (
            "Jutro rano wypływamy, zanim nadejdzie burza, więc przygotujcie łódź jeszcze dzisiaj.",
            "pl",
        ),
    ],
)
def test_transcript_language_is_detected(text, language):
    assert detect_text_language(text) == language


def test_uncertain_language_logs_a_warning(caplog):
    detect_text_language("We leave tomorrow before the storm.")
    assert not caplog.text
    detect_text_language("Dat is goed")
    assert '"Dat is goed" is uncertain' in caplog.text


def list_verbalizations(text, language):
    """Return all verbalizations of the sentence `text`, most probable first."""
    (line,) = build_pronounced_lines([Cue(text)], language)
    tokens = [word.text for word in line.words]
    numbers_by_index = expand_numbers(tokens, LANGUAGE_CONFIGS[language].numbers)
    candidates = (numbers_by_index.get(index, [token]) for index, token in enumerate(tokens))
    return [" ".join(combination) for combination in product(*candidates)]


# language | written text | most probable verbalization | required alternatives
NUMBER_CASES = """
en    | $2.5 million | two point five million dollars
en    | $3bn         | three billion dollars
en    | £12.40       | twelve pounds forty | twelve pounds and forty pence
en    | $0.99        | ninety-nine cents
en    | $1,500       | one thousand five hundred dollars | fifteen hundred dollars
en    | 2016         | twenty sixteen | two thousand and sixteen
en    | 1980s        | nineteen eighties
en    | 101          | one hundred one | a hundred and one | one oh one
en    | May 3        | May third | May the third
en    | 10/3/2020    | October third twenty twenty | the tenth of March twenty twenty
en    | 3:05         | three oh five | five past three
en    | 7:45         | seven forty-five | quarter to eight
en    | 1939–1945    | nineteen thirty-nine to nineteen forty-five
en    | Henry VIII   | Henry the eighth
en    | 1½           | one and a half
en    | -5°C         | minus five degrees Celsius | minus five degrees
en    | 90 km/h      | ninety kilometers per hour
en    | 12 kg        | twelve kilograms | twelve kilogram | twelve kg
en    | 1 KG         | one kilogram
en    | 2.5GHz       | two point five gigahertz
en    | 5-10 mph     | five to ten miles per hour
en    | 5m           | five meters | five million
en    | 800 sq ft    | eight hundred square feet
en    | 40 m²        | forty square meters
en    | 72 °F        | seventy-two degrees Fahrenheit
en    | 15 %         | fifteen percent
en    | 5 in all     | five in all
en    | 4K           | four K
en    | 5'10"        | five foot ten | five feet ten inches
en    | ±2           | plus or minus two
en    | #1           | number one
en    | 3 × 4 = 12   | three times four equals twelve
en    | 4x4          | four times four | four by four
de    | 1 km         | ein Kilometer
de    | −3 °C        | minus drei Grad Celsius | minus drei Grad
de    | § 5          | Paragraf fünf
fr    | 130 km/h     | cent trente kilomètres par heure
fr    | 2 Go         | deux gigaoctets
it    | 30°C         | trenta gradi Celsius
es    | 21 kg        | veintiún kilogramos
pt-br | 1,5 l        | um vírgula cinco litro
de    | am 3. Mai    | am dritten Mai
de    | die 7. Tür   | die siebte Tür
de    | 12,40 €      | zwölf Euro vierzig
de    | 2 Mio. Euro  | zwei Millionen Euro
de    | 14:30 Uhr    | vierzehn Uhr dreißig
de    | um 2:30      | um zwei Uhr dreißig | um halb drei
de    | 1984         | neunzehnhundertvierundachtzig
fr    | 1er mai      | premier mai
fr    | 61 000 €     | soixante-et-un mille euros
fr    | 2 M€         | deux millions de euros | deux millions d'euros
fr    | 14h30        | quatorze heures trente | deux heures et demie
fr    | 21 h         | vingt-et-une heures
fr    | XIXe         | dix-neuvième
it    | 1° maggio    | primo maggio
it    | €2,5 milioni | due virgola cinque milioni di euro
it    | 8:15         | otto e quindici | otto e un quarto
es    | 3.ª          | tercera
es    | 21 €         | veintiún euros
es    | $1.000.000   | un millón de dólares | un millón de pesos
es    | 3/10/2020    | tres de octubre de dos mil veinte
es-mx | 1,500        | mil quinientos
pt    | 16           | dezasseis
pt-br | 16           | dezesseis
pt-br | R$ 2 milhões | dois milhões de reais
pt-br | 2:30         | duas e trinta | duas e meia
"""


@pytest.mark.parametrize("row", NUMBER_CASES.strip().splitlines())
def test_numbers_are_verbalized_most_probable_first(row):
    language, written, expected_first, *alternatives = (cell.strip() for cell in row.split("|"))
    verbalizations = list_verbalizations(written, language)
    assert verbalizations[0] == expected_first
    assert set(alternatives) <= set(verbalizations)


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("ru", "12 кг", "12 килограмм"),
        ("ru", "-5°C", "минус 5 градусов Цельсия"),
        ("pl", "2 km", "2 kilometry"),
        ("nl", "90 km/u", "90 kilometer per uur"),
        ("ko", "90km/h", "시속 90 킬로미터"),
    ],
)
def test_units_are_read_in_a_language_without_number_rules(language, written, spoken):
    actual, expected = (transcribe_words(text, language).values() for text in (written, spoken))
    assert "".join(actual) == "".join(expected)


def test_number_has_alternative_pronunciations():
    (line,) = build_pronounced_lines([Cue("In 2016")], "en")
    alternatives = [
        "".join(phone.ipa for phone in phones)
        for phones in line.words[1].alternative_pronunciations
    ]
    assert "".join(transcribe_words("two thousand sixteen").values()) in alternatives
    assert not line.words[0].alternative_pronunciations


def test_period_ends_a_sentence_after_a_cardinal_but_not_an_ordinal():
    lines = build_pronounced_lines([Cue("Wir kommen am 3. Oktober. Ich bin 21. Das reicht.")], "de")
    assert [line.text for line in lines] == [
        "Wir kommen am 3. Oktober.",
        "Ich bin 21.",
        "Das reicht.",
    ]
    assert not lines[0].words[3].before_break


NUMBER_FRAGMENTS = [
    *"0179.,:/-–%$€°ºh ½²٣",
    "00",
    "12",
    "000",
    " Uhr",
    " mai",
    " million",
    "st",
    "XI",
    "M",
]


@given(
    st.lists(st.sampled_from(NUMBER_FRAGMENTS), max_size=12),
    st.sampled_from(sorted(LANGUAGE_CONFIGS)),
)
def test_all_digits_are_preserved_in_any_notation(fragments, language):
    text = "ok " + "".join(fragments)
    lines = build_pronounced_lines([Cue(text)], language)
    output_text = "".join(line.text + "".join(line.unpronounced_tokens) for line in lines)
    assert sorted(filter(str.isdecimal, output_text)) == sorted(filter(str.isdecimal, text))
    assert all(
        len(word.alternative_pronunciations) < MAX_PRONUNCIATIONS_PER_WORD
        for line in lines
        for word in line.words
    )


def test_non_latin_words_are_listed_as_unpronounced():
    first_line, second_line = build_pronounced_lines(
        [Cue("We met in Канада today."), Cue("Да."), Cue("Yes.")], "en"
    )
    assert (first_line.unpronounced_tokens, second_line.unpronounced_tokens) == (
        ("Канада",),
        ("Да.",),
    )


def test_one_config_entry_adds_a_language(monkeypatch):
    monkeypatch.setitem(LANGUAGE_CONFIGS, "nl", LanguageConfig("nl", numbers=NumberConfig("nl")))
    assert (
        transcribe_words("21 3:30 €5 1/2/2020", "nl")["21"]
        == transcribe_words("eenentwintig", "nl")["eenentwintig"]
    )


def test_synthesis_reports_its_first_phone_after_any_transcription():
    for word in ("a", "I", "7", "to", "the", "No.", "p", "Привет", ""):
        espeak.transcribe([word], "en-us")
        assert espeak.synthesise("Maybe", "en-us")[1][0].ipa == "m"
