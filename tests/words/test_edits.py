"""In any edit, each word is timed where its audio plays, or has a reason. Features are synthetic."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from otio_vfa.core.results import MIN_WORD_CONFIDENCE, TRIMMED_REASON
from tests.helpers.builders import FIRST_LINE, SECOND_LINE, UNSPOKEN_LINE
from tests.helpers.fake_project import FakeProject, get_midpoint
from tests.helpers.synthetic_features import make_timed_words

THIRD_LINE = "Nobody ever swims in that dark lake at night."
FOURTH_LINE = "Could you please shut the window behind the piano?"
AD_LIB = "Goodness, what a lovely shade of orange."
TAKES = {"amy": f"{FIRST_LINE} {THIRD_LINE}", "ben": f"{SECOND_LINE} {FOURTH_LINE}"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = FakeProject(tmp_path, monkeypatch)
    for name, text in TAKES.items():
        project.add_take(name, text)
    return project


def write_take_transcripts(project):
    return [project.write_transcript(text, name) for name, text in TAKES.items()]


def get_texts(words):
    return [word.text for word in words]


def assert_words_match(words, expected_words):
    assert get_texts(words) == get_texts(expected_words)
    assert list(map(get_midpoint, words)) == pytest.approx(
        list(map(get_midpoint, expected_words)), abs=0.15
    )


def make_random_edit(project, generator):
    """Return trimmed, moved and repeated clips, with through edits, split edits and cutaways."""
    clips, timeline_time, shots = [], 0, []
    for name in generator.choices(list(project.words), k=3):
        words = project.words[name]
        start_index = generator.randrange(len(words) - 6)
        # A cut falls inside a word, far enough from its midpoint to be unaffected by rounding.
        start, end = (
            round(word.start + generator.choice([0.1, 0.85]) * (word.end - word.start), 2)
            for word in (
                words[start_index],
                words[generator.randrange(start_index + 6, len(words))],
            )
        )
        boundaries = [
            start,
            *sorted(round(generator.uniform(start, end), 2) for _ in range(2)),
            end,
        ]
        clips += [
            project.clip(
                "A1", name, timeline_time + part_start - start, part_start, part_end - part_start
            )
            for part_start, part_end in pairwise(boundaries)
            if part_start < part_end
        ]
        shots.append(
            (name, timeline_time - start, timeline_time := round(timeline_time + end - start, 2))
        )
    shot_start = 0
    for (name, origin, end), next_shot in zip(shots, [*shots[1:], None], strict=True):
        if next_shot:
            end = min(
                max(end + generator.uniform(-0.5, 0.5), next_shot[1]),
                origin + project.durations[name],
            )
        end, cutaway_start = round(end, 2), round(generator.uniform(shot_start, end - 0.5), 2)
        cutaway_take = generator.choice(list(project.words))
        clips.append(
            project.clip(
                track := generator.choice(["V1", "V2"]), cutaway_take, cutaway_start, 1, 0.4
            )
        )
        parts = (
            [(shot_start, cutaway_start), (cutaway_start + 0.4, end)]
            if track == "V1"
            else [(shot_start, end)]
        )
        clips += [
            project.clip("V1", name, part_start, part_start - origin, part_end - part_start)
            for part_start, part_end in parts
            if part_start < part_end
        ]
        shot_start = end
    return clips


@pytest.mark.parametrize("seed", range(12))
def test_any_edit_times_the_played_words_and_reports_the_others(project, seed):
    """Amy ad-libs and Ben omits a line. There is one transcript per take, or one script."""
    project.add_take("amy", f"{FIRST_LINE} {AD_LIB} {THIRD_LINE}")
    transcripts = TAKES | {"ben": f"{SECOND_LINE} {UNSPOKEN_LINE} {FOURTH_LINE}"}
    clips = make_random_edit(project, random.Random(seed))
    if seed % 2:
        result = project.run_analysis(
            clips, project.write_transcript("\n".join(transcripts.values()))
        )
    else:
        transcripts = {name: transcripts[name] for name in {clip.name for clip in clips}}
        result = project.run_analysis(
            clips, *(project.write_transcript(text, name) for name, text in transcripts.items())
        )

    ad_lib_keys = {(word.text, word.phones) for word in project.words["amy"][10:17]}
    played_words = [(clip, word) for clip in clips for word in project.get_played_words([clip])]
    is_ad_lib = {
        get_midpoint(word): clip.name == "amy"
        and any(
            abs(phones[0].start - clip.time_map.to_source_time(word.start)) < 1e-6
            for _, phones in ad_lib_keys
        )
        for clip, word in played_words
    }
    expected_words = project.get_played_words(clips)
    scripted = [word for word in result.words if not word.is_transcribed]
    assert_words_match(
        scripted, [word for word in expected_words if not is_ad_lib[get_midpoint(word)]]
    )

    untimed_words = [word for text, _ in result.untimed for word in text.split()]
    script_words = " ".join(transcripts.values()).split()
    assert not Counter(script_words) - Counter([*get_texts(scripted), *untimed_words])
    assert not Counter(untimed_words) - Counter(script_words)

    ad_lib_words = [word for word in expected_words if is_ad_lib[get_midpoint(word)]]
    transcribed = [word for word in result.words if word.is_transcribed]
    for word in ad_lib_words:
        neighbours = [
            ad_lib
            for ad_lib in ad_lib_words
            if abs(get_midpoint(ad_lib) - get_midpoint(word)) < 0.9
        ]
        if sum(neighbour.end - neighbour.start for neighbour in neighbours) > 0.9:
            assert any(
                actual.text == word.text and actual.start < get_midpoint(word) < actual.end
                for actual in transcribed
            )
            assert any(
                start - 0.1 < get_midpoint(word) < end + 0.1 for start, end in result.unscripted
            )
    assert not Counter(get_texts(transcribed)) - Counter(get_texts(ad_lib_words))


def test_trimmed_and_unspoken_words_have_distinct_reasons(project):
    start = project.words["amy"][3].start
    result = project.run_analysis(
        project.make_linked_clips("amy", 0, start),
        project.write_transcript(f"{TAKES['amy']} {UNSPOKEN_LINE}", "amy"),
    )
    (trimmed, (unspoken_text, reason)) = result.untimed
    assert trimmed == ("Maybe we should", TRIMMED_REASON)
    assert (unspoken_text, reason.split(",")[0]) == (UNSPOKEN_LINE, "is not heard in the sound")


@pytest.mark.parametrize("evidence", ["auto", "lips"])
def test_splitting_a_clip_with_a_transcript_does_not_change_its_words(project, evidence):
    clips = [
        *project.make_linked_clips("amy", 0, 0, 1.9, transcript=TAKES["amy"]),
        *project.make_linked_clips("amy", 1.9, 1.9, transcript=TAKES["amy"]),
    ]
    result = project.run_analysis(clips, evidence=evidence)
    assert_words_match(result.words, project.words["amy"])
    assert not result.untimed


def test_dual_system_audio_uses_the_video_transcript_across_an_l_cut(project):
    project.add_take("recorder", make_timed_words(TAKES["amy"], 4.5))
    video_clips = [
        project.clip("V1", "amy", 0, 0, 2),
        project.clip("V1", "ben", 2, 0, project.durations["amy"] - 2),
    ]
    clips = [*video_clips, project.clip("A1", "recorder", 0, 4)]
    result = project.run_analysis(clips, *write_take_transcripts(project))
    assert_words_match(result.words, project.words["amy"])
    assert not any(word.is_transcribed for word in result.words)
    assert " ".join(text for text, _ in result.untimed) == TAKES["ben"]


def test_lips_are_not_aligned_under_unscripted_speech(project):
    clips = [project.clip("V1", "ben", transcript=TAKES["ben"]), project.clip("A1", "amy")]
    result = project.run_analysis(clips)
    assert_words_match(result.words, project.words["amy"])
    assert all(word.is_transcribed for word in result.words)
    assert [text for text, _ in result.untimed] == [SECOND_LINE, FOURTH_LINE]


@pytest.mark.parametrize("has_audio", [True, False])
def test_words_are_assigned_to_the_video_clip_under_a_cutaway(project, has_audio):
    project.add_take("view", project.words["ben"], faces=[])
    speaker_clip, audio_clip = project.make_linked_clips("amy")
    clips = [speaker_clip, project.clip("V2", "view", 1, 0, 2), *[audio_clip] * has_audio]
    result = project.run_analysis(clips, project.write_transcript(TAKES["amy"]))
    assert_words_match(result.by_clip[speaker_clip].words, project.words["amy"])
    assert len(result.words) == len(project.words["amy"])


@pytest.mark.parametrize("take", [None, "amy"])
def test_trimmed_silent_shots_get_only_the_words_that_they_show(project, take):
    words = project.words["amy"]
    first_clip = project.clip("V1", "amy", 0, words[2].start, words[7].start - words[2].start)
    second_clip = project.clip(
        "V1", "amy", first_clip.span.end, words[13].start, words[17].end - words[13].start
    )
    result = project.run_analysis(
        [first_clip, second_clip], project.write_transcript(TAKES["amy"], take)
    )
    assert get_texts(result.words) == get_texts([*words[2:7], *words[13:18]])
    assert {reason for _, reason in result.untimed} == {TRIMMED_REASON}


def test_a_trimmed_clause_is_not_aligned_to_another_speaker(project):
    clips = [
        *project.make_linked_clips("amy"),
        *project.make_linked_clips("ben", project.durations["amy"], project.words["ben"][5].start),
    ]
    result = project.run_analysis(clips, project.write_transcript(TAKES["ben"]))
    assert (
        get_texts(word for word in result.words if not word.is_transcribed)
        == TAKES["ben"].split()[5:]
    )
    assert result.untimed == [("My brother promised to bring", TRIMMED_REASON)]


def test_a_sentence_spliced_from_several_takes_is_fully_aligned(project):
    amy, ben = project.words["amy"], project.words["ben"]
    clips, timeline_time = [], 0
    for name, words in (("amy", amy[:3]), ("ben", ben[4:5]), ("amy", amy[4:7])):
        clips.append(
            project.clip("A1", name, timeline_time, words[0].start, words[-1].end - words[0].start)
        )
        timeline_time = clips[-1].span.end
    result = project.run_analysis(
        clips, project.write_transcript("Maybe we should bring the big farm.")
    )
    assert " ".join(get_texts(result.words)) == "Maybe we should bring the big farm."


@pytest.mark.parametrize("evidence", ["auto", "lips"])
def test_every_take_of_a_line_is_fully_aligned(project, evidence):
    project.add_take("takes", f"{FIRST_LINE} {FIRST_LINE} {FIRST_LINE}")
    result = project.run_analysis(
        project.make_linked_clips("takes"),
        project.write_transcript(FIRST_LINE, "takes"),
        evidence=evidence,
    )
    assert [line.text for line in result.lines] == [FIRST_LINE] * 3
    assert_words_match(result.words, project.words["takes"])


def test_a_false_start_and_a_repeated_short_line_are_aligned(project):
    project.add_take("takes", f"Maybe we should move the. {FIRST_LINE} Goodbye. Goodbye.")
    result = project.run_analysis(
        project.make_linked_clips("takes"),
        project.write_transcript(f"{FIRST_LINE} Goodbye.", "takes"),
    )
    spoken = ["Maybe we should move the", FIRST_LINE, "Goodbye.", "Goodbye."]
    assert [line.text for line in result.lines] == spoken


@pytest.mark.parametrize("filler_line_count", [0, 60])
def test_a_script_is_matched_inside_one_mixed_clip_in_any_order(project, filler_line_count):
    generator, prose = random.Random(0), "the old road winds past a hill where few men walk"
    filler = [
        " ".join(generator.choices(prose.split(), k=9)) + "." for _ in range(filler_line_count)
    ]
    spoken = [
        FOURTH_LINE,
        "move the big farm away by Friday.",
        THIRD_LINE,
        SECOND_LINE,
        FOURTH_LINE,
    ]
    project.add_take("mix", " ".join(spoken))
    script = [*filler, FIRST_LINE, SECOND_LINE, *filler, THIRD_LINE, FOURTH_LINE, *filler]
    result = project.run_analysis(
        [project.clip("A1", "mix")], project.write_transcript("\n".join(script))
    )
    assert [line.text for line in result.lines] == spoken
    assert_words_match(result.words, project.words["mix"])


def test_a_substituted_word_has_low_confidence(project):
    result = project.run_analysis(
        project.make_linked_clips("amy"),
        project.write_transcript(TAKES["amy"].replace("farm", "form"), "amy"),
    )
    assert min(result.words, key=lambda word: word.confidence).text == "form"
    result = project.run_analysis(
        project.make_linked_clips("amy"),
        project.write_transcript(TAKES["amy"].replace("farm", "house"), "amy"),
    )
    assert [word.text for word in result.words if word.confidence < MIN_WORD_CONFIDENCE] == [
        "house"
    ]


def test_an_ad_lib_inside_a_line_splits_it(project):
    project.add_take("amy", f"Maybe we should move. {AD_LIB} the big farm away by Friday.")
    result = project.run_analysis(
        project.make_linked_clips("amy"), project.write_transcript(FIRST_LINE, "amy")
    )
    spoken = ["Maybe we should move", AD_LIB, "the big farm away by Friday."]
    assert [line.text for line in result.lines] == spoken


@pytest.mark.parametrize("evidence", ["audio", "lips"])
@pytest.mark.parametrize(("offset_seconds", "time_scale"), [(10, 1), (-6, 1), (0, 25 / 23.976)])
def test_subtitles_with_an_offset_or_a_wrong_frame_rate_are_aligned(
    project, evidence, offset_seconds, time_scale
):
    lines = [FIRST_LINE, "Yes.", SECOND_LINE]
    starts = [8, 40, 150] if time_scale != 1 else [8, 14, 17]
    project.add_take(
        "reel",
        [word for pair in zip(lines, starts, strict=True) for word in make_timed_words(*pair)],
    )
    times = [divmod(offset_seconds + time_scale * start, 60) for start in starts]
    cues = "\n".join(
        f"1\n00:{minutes:02.0f}:{seconds:06.3f} --> 00:{minutes:02.0f}:{seconds + 2:06.3f}\n{line}\n"
        for (minutes, seconds), line in zip(times, lines, strict=True)
    )
    result = project.run_analysis(
        project.make_linked_clips("reel"),
        project.write_transcript(cues, suffix=".srt"),
        evidence=evidence,
    )
    assert_words_match(result.words, project.words["reel"])


@pytest.mark.parametrize(
    "spoken", ["nineteen eighty four", "one thousand nine hundred eighty four"]
)
def test_the_audio_selects_the_pronunciation_of_a_number(project, spoken):
    project.add_take("count", f"We counted {spoken} of them.")
    result = project.run_analysis(
        project.make_linked_clips("count"), project.write_transcript("We counted 1984 of them.")
    )
    number_word, expected_words = result.words[2], project.words["count"][2:-2]
    assert (number_word.start, number_word.end) == pytest.approx(
        (expected_words[0].start, expected_words[-1].end), abs=0.03
    )
    assert len(number_word.phones) == pytest.approx(
        sum(len(word.phones) for word in expected_words), abs=3
    )
    assert number_word.confidence > MIN_WORD_CONFIDENCE


def test_a_word_in_another_alphabet_is_reported_as_untimed(project):
    result = project.run_analysis(
        project.make_linked_clips("amy"),
        project.write_transcript(TAKES["amy"].replace("big", "big Москва")),
    )
    assert result.untimed == [("Москва", "cannot be pronounced as 'en'")]


def test_a_second_microphone_adds_nothing_and_a_second_speaker_is_kept(project):
    project.add_take("boom", project.words["amy"])
    project.add_take(
        "ben", make_timed_words(f"{SECOND_LINE} {FOURTH_LINE}", project.words["amy"][-3].start)
    )
    clips = [project.clip("A1", "amy"), project.clip("A2", "boom"), project.clip("A3", "ben")]
    result = project.run_analysis(
        clips, *write_take_transcripts(project), project.write_transcript(TAKES["amy"], "boom")
    )
    assert " ".join(line.text for line in result.lines) == " ".join(TAKES.values())
    assert not result.untimed


def test_a_dub_contributes_no_words_and_reports_its_missing_line(project):
    clips = [*project.make_linked_clips("amy"), project.clip("A2", "ben")]
    texts = (
        project.write_transcript(TAKES["amy"], "amy"),
        project.write_transcript(f"{TAKES['ben']} {UNSPOKEN_LINE}", "ben"),
    )
    result = project.run_analysis(clips, *texts, dub=("A2",))
    assert_words_match(result.words, project.words["amy"])
    missing = [line for line in result.tracks[1].lines if "never recorded" in (line.reason or "")]
    assert [line.text for line in missing] == [UNSPOKEN_LINE]
