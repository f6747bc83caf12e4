"""Aligning one untimed script to a timeline that trims, moves, repeats and omits its lines."""

import random

import pytest

from otio_vfa import annotate, find
from otio_vfa.demo import voice
from tests.helpers.builders import (
    FIRST_LINE,
    SECOND_LINE,
    UNSPOKEN_LINE,
    Shot,
    annotate_to_metadata,
    invoke_cli,
    make_gap,
    make_timeline,
    measure_error_ms,
    save_otio,
)

MAX_ERROR_MS = 40
PROSE = "the old road winds past a dark lake where nobody ever swims or rows at night"


@pytest.fixture
def write_script(tmp_path):
    def write_lines(*lines):
        (tmp_path / "script.txt").write_text("\n".join(lines))
        return {"transcript": (str(tmp_path / "script.txt"),), "language": "en"}

    return write_lines


def make_recut_timeline(*parts):
    """Return a timeline of `parts`: each is a shot, with the start and end indices of its words."""

    def iter_clips():
        for shot, start_index, end_index in parts:
            boundary_frames = [
                0,
                *(round(25 * word.start) for word in shot.words[1:]),
                shot.frame_count,
            ]
            yield shot.clip(
                start=boundary_frames[start_index],
                frames=boundary_frames[end_index] - boundary_frames[start_index],
            )

    return make_timeline(V1=list(iter_clips()), A1=list(iter_clips()))


def get_untimed_lines(clips):
    return {(line["text"], line["reason"]) for clip in clips for line in clip.get("untimed", ())}


def make_filler_lines(line_count):
    words = PROSE.split()
    generator = random.Random(line_count)
    return [" ".join(generator.choices(words, k=9)) + "." for _ in range(line_count)]


def test_trimmed_moved_and_repeated_clips_get_the_words_that_they_play(
    shot, other_shot, write_script
):
    parts = [(other_shot, 0, 6), (shot, 3, 10), (other_shot, 0, 10)]
    text = write_script(
        *make_filler_lines(400), FIRST_LINE, UNSPOKEN_LINE, *make_filler_lines(400), SECOND_LINE
    )
    clips = annotate_to_metadata(make_recut_timeline(*parts), **text)
    for result, (take, start_index, end_index) in zip(clips, parts, strict=False):
        assert measure_error_ms(result, take.words[start_index:end_index]) < MAX_ERROR_MS
        assert result["sync"][0]["score"] > 50
    assert ("Maybe we should", "is trimmed from the cut") in get_untimed_lines(clips)
    assert UNSPOKEN_LINE in dict(get_untimed_lines(clips))


def test_a_line_is_aligned_across_a_cut_and_a_silent_shot_by_its_lips(
    shot, other_shot, write_script
):
    root = make_recut_timeline((shot, 0, 5), (shot, 5, 10))
    root.tracks[0].insert(0, other_shot.clip())
    root.tracks[1].insert(0, make_gap(other_shot.frame_count))
    silent_result, *halves = annotate_to_metadata(root, **write_script(SECOND_LINE, FIRST_LINE))[:3]
    assert {word["evidence"] for word in silent_result["words"]} == {"lips"}
    assert measure_error_ms(silent_result, other_shot.words) < 2 * MAX_ERROR_MS
    assert (
        measure_error_ms({"words": halves[0]["words"] + halves[1]["words"]}, shot.words)
        < MAX_ERROR_MS
    )
    assert not get_untimed_lines([silent_result, *halves])


def test_subtitles_break_at_a_cut_and_find_ignores_case_and_spaces(
    shot, other_shot, write_script, tmp_path
):
    path = save_otio(make_recut_timeline((shot, 0, 7), (other_shot, 0, 10)), tmp_path / "a.otio")
    (text,) = write_script(FIRST_LINE, SECOND_LINE)["transcript"]
    invoke_cli("annotate", path, "--transcript", text, "--export", "srt")
    assert "big farm\n\n" in (tmp_path / "a.annotated.srt").read_text()
    results_by_phrase = [
        invoke_cli("find", "--exact", phrase, tmp_path / "a.annotated.otio")
        for phrase in ("palmbay", "alm bay")
    ]
    assert [result.exit_code for result in results_by_phrase] == [0, 1]


@pytest.mark.parametrize("track", ["V1", "V2"])
def test_words_under_a_cutaway_survive_its_removal(shot, other_shot, tmp_path, track):
    cutaway = other_shot.clip(start=20, frames=25, name="cutaway", transcript="to bring a map")
    video_tracks = {"V1": [shot.clip(frames=30), cutaway, shot.clip(start=55)]}
    if track == "V2":
        video_tracks = {"V1": [shot.clip()], "V2": [make_gap(30), cutaway]}
    root = annotate(make_timeline(**video_tracks, A1=[shot.clip(transcript=FIRST_LINE)])).timeline
    for _ in ("with it", "without it"):
        invoke_cli("export", save_otio(root, tmp_path / "a.otio"), "-o", tmp_path / "a.srt")
        rows = (tmp_path / "a.srt").read_text().splitlines()
        assert " ".join(row for row in rows if row[:1].isalpha()) == FIRST_LINE
        root.video_tracks()[-1][1] = make_gap(25)


@pytest.mark.slow
def test_find_lists_every_take_of_a_line(tmp_path):
    take = Shot.from_audio(tmp_path / "takes.wav", voice.synthesize_speech(f"{FIRST_LINE} " * 3))
    take.path.with_suffix(".txt").write_text(FIRST_LINE)
    invoke_cli("annotate", take.path)
    hits = find("the big farm", [tmp_path / "takes.annotated.otio"])
    assert [hit.start for hit in hits] == pytest.approx(
        [word.start for word in take.words[4::10]], abs=0.1
    )


def test_a_word_over_an_l_cut_keeps_its_start_before_the_next_shots_first_frame(shot, other_shot):
    word = shot.words[-1]
    cut_frame = round(25 * (word.start + 0.35 * (word.end - word.start)))
    root = make_timeline(
        V1=[shot.clip(frames=cut_frame), other_shot.clip(frames=shot.frame_count - cut_frame)],
        A1=[shot.clip(transcript=FIRST_LINE)],
    )
    (last_word,) = annotate(root).timelines[0].lines[-1].words
    assert last_word.start == pytest.approx(word.start, abs=0.05)
