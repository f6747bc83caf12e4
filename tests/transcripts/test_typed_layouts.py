"""Timestamps and speaker labels, in the layouts of transcription services and captioners."""

import random

import pytest

from tests.helpers.transcript_reading import read_cues

# The template of one turn in each layout.
LAYOUTS = {
    "otter": "{name}  {short}\n{text}\n\n",
    "teams": "{name} {short}\n{text}\n",
    "teams-vtt-times": "{clock}.000 --> {clock}.900\n{name}\n{text}\n\n",
    "rev": "{name} ({minutes}):\n{text}\n\n",
    "rev-colon-first": "{name}: ({minutes})\n{text}\n\n",
    "premiere": "{timecode} - {timecode}\n{name}\n{text}\n\n",
    "resolve": "[{timecode} - {timecode}]\n{name}\n {text}\n\n",
    "trint": "{name} [{clock}] {text}\n\n",
    "sonix": "{name}: [{clock}] {text}\n\n",
    "descript": "[{clock}] {name}: {text}\n\n",
    "happy-scribe": "[{clock}.000] - {name}\n{text}\n\n",
    "word": "{clock} {name}\n{text}\n",
    "zoom": "[{name}] {clock}\n{text}\n\n",
    "name-above-time": "{name}\n{clock}\n{text}\n\n",
    "whisperx": "[{minutes}.000 --> {minutes}.900]  [{name}]: {text}\n",
    "columns": "{timecode}\t{name}\t{text}\n",
    "spotting-list": "{number:04} {timecode} {timecode} 02:24\n{name}: {text}\n\n",
    "f4": "{name}: {text} #{clock}-3#\n",
    "headings": "{name}\n{text}\n\n",
    "colon-headings": "{name}:\n{text}\n",
    "prefix": "{timecode}\t{text}\n",
    "youtube": "{short}\n{text}\n",
    "otranscribe": "{minutes} {text}\n",
    "audacity": "{seconds}.000000\t{seconds}.900000\t{text}\n",
}
CASTS = [
    (("Speaker 1", "Speaker 2"), ("We met at 10:30.", "Well", "It was late. Nobody came.", "Why?")),
    (("Anna de Vries", "Ben McKay"), ("Yes.", "10:30 is too late.", "Warning: It is closed.")),
    (("Sprecher 1", "Sprecher 2"), ("Wo warst du?", "Achtung: Die Brücke ist zu.", "Ja.")),
    (("Спикер 1", "Анна"), ("Где ты был?", "Дома.")),
    (("说话人1", "张三"), ("你去哪儿了？", "我在家。")),
    (("राहुल", "प्रिया"), ("तुम कहाँ थे?", "घर पर।")),
    (("أحمد", "ليلى"), ("أين كنت؟", "في البيت.")),
]


def read_turns(path, text):
    path.write_text(text, "utf-8")
    return [(cue.speaker, cue.text) for cue in read_cues(path)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_timestamps_and_names_are_not_dialogue(tmp_path, layout):
    template, generator = LAYOUTS[layout], random.Random(layout)
    for names, texts in CASTS:
        content, expected, seconds = "", [], 0
        for index in range(8):
            minutes, remainder = divmod(seconds, 60)
            clock = f"00:{minutes:02}:{remainder:02}"
            name, text = names[index % 2], generator.choice(texts)
            text += "." * (text == "Well" and layout in ("headings", "colon-headings"))
            content += template.format(
                name=name,
                text=text,
                number=index + 1,
                seconds=seconds,
                short=f"{minutes}:{remainder:02}",
                minutes=clock[3:],
                clock=clock,
                timecode=f"{clock}:00",
            )
            is_timed = layout not in ("f4", "headings", "colon-headings")
            speaker = name if "{name}" in template else None
            expected.append((speaker, text, seconds if is_timed else None))
            seconds += generator.randint(2, 40)
        (tmp_path / "a.txt").write_text(content, "utf-8")
        cues = read_cues(tmp_path / "a.txt")
        assert [(cue.speaker, cue.text, cue.start) for cue in cues] == expected


def test_front_matter_is_omitted_and_a_heading_covers_several_paragraphs(tmp_path):
    text = "Farm interview\nSUMMARY KEYWORDS\nfarm, bay\n\nSpeaker 1  0:00\nHello.\n\nAgain.\n\n"
    text += "Speaker 2  0:09\nGoodbye.\n\nTranscribed by https://otter.ai\n"
    assert read_turns(tmp_path / "a.txt", text) == [
        ("Speaker 1", "Hello."),
        ("Speaker 1", "Again."),
        ("Speaker 2", "Goodbye."),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "10:30 is too late.\n11:15 is worse.",
        "When?\n10:30\nGood.",
        "We leave.\nAt 10:30\nwe arrive.",
        "Step 1: Open the box.\nStep 2: Close it.",
        "He said: Go home.\nHe said: Now.",
        "WARNING: THE BRIDGE IS CLOSED.",
        "Okay\nlet's go\nOkay\nnow",
        "One thing: Robert lied.\nAll of them: Gone.\nWe left.",
        "Verdict: guilty.\nSentence: ten years.\nHe wept.\nWe left.",
    ],
)
def test_speech_that_resembles_a_label_or_timestamp_is_kept(tmp_path, text):
    assert read_turns(tmp_path / "a.txt", text) == [(None, line) for line in text.split("\n")]


@pytest.mark.parametrize(
    "turns",
    [
        [
            ("woman", "Bright sunshine."),
            ("Robert", "His scalp hurt."),
            ("both", "John's brother left."),
            ("man 2", "It is famous."),
            (None, "Warning: the bridge closes."),
            (None, "Forecast: rain all day."),
            (None, "Note: It reopens at six."),
        ],
        [("anna", "hi there"), ("ben", "hello"), ("anna", "bye")],
        [("femme", "Où est-il ?"), (None, "Attention : le pont ferme."), ("Paul", "Ici.")],
        [(None, "I met an old"), (None, "man: my father."), (None, "He waved.")],
        [("Anna", "Hello."), *[(None, "Nothing happens.")] * 20, ("Anna", "Bye."), ("Ben", "Bye.")],
    ],
)
def test_subtitle_labels_may_have_any_case(tmp_path, turns):
    content = "".join(
        f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index:02},900\n"
        f"{f'{speaker}: ' if speaker else ''}{text}\n\n"
        for index, (speaker, text) in enumerate(turns)
    )
    assert read_turns(tmp_path / "a.srt", content) == turns
