"""How often `audition` ranks a shot's true line first, and which lines it lists to adapt."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import (
    WORK_DIRECTORY,
    load_test_recordings,
    make_clip,
    make_timeline,
)
from otio_vfa import Settings
from otio_vfa.audition.scoring import score_candidate_text
from otio_vfa.audition.target_interval import build_shot_target
from otio_vfa.core.progress import ignore_progress
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.training.corpus import Recording
from otio_vfa.workflows.inputs import create_linker

LENGTH_RATIOS = (0.5, 0.67, 1.0, 1.5, 2.0)  # in syllables, of lines that are not the shot's own


def measure_true_line_ranking(model: Path) -> None:
    """The distractors are the set's four lines with the closest syllable count. A tie is a miss."""
    settings = Settings(model=model)
    with closing(FeatureExtractor(settings, ignore_progress)) as extractor:
        for name in ("ted", "other-languages"):
            shots, top_rank_count, errors = load_test_recordings(name), 0, []
            listed_by_ratio: dict[float, list[bool]] = defaultdict(list)
            for shot in shots:
                (flat_timeline,) = flatten_timeline(make_timeline(V1=[make_clip(shot.media)]))
                edit_list = build_edit_list(
                    flat_timeline, create_linker(WORK_DIRECTORY, settings), settings
                )[0]
                target_interval = build_shot_target(
                    extractor.extract(edit_list, edit_list.video_clips),
                    edit_list.video_clips[0].span,
                )
                if target_interval:
                    lines = [shot, *_select_distractors(shot, shots)]
                    true_result, *distractor_results = (
                        score_candidate_text(line.text, line.language, target_interval)
                        for line in lines
                    )
                    top_rank_count += (true_result.score or 0) > max(
                        distractor.score or 0 for distractor in distractor_results
                    )
                    for length_ratio in LENGTH_RATIOS:
                        line = _select_distractors(shot, shots, length_ratio)[0]
                        result = score_candidate_text(line.text, line.language, target_interval)
                        listed_by_ratio[length_ratio].append(result.needs_adapting)
                    errors.append(
                        (
                            abs(true_result.syllables_over),
                            true_result.syllables,
                            true_result.needs_adapting,
                        )
                    )
            error, syllable_count, flag_rate = np.mean(errors, axis=0)
            print(
                f"{name}: true line ranked first in {top_rank_count} of {len(shots)} "
                f"({top_rank_count / len(shots):.0%}); syllable count error "
                f"{error:.1f} of {syllable_count:.1f}; flagged for adaptation in {flag_rate:.0%}"
            )
            for length_ratio, is_listed in listed_by_ratio.items():
                print(
                    f"  other lines of {length_ratio} times the length: {np.mean(is_listed):.0%} flagged"
                )


def _select_distractors(
    shot: Recording, candidates: list[Recording], length_ratio: float = 1.0
) -> list[Recording]:
    def count_syllables(recording: Recording) -> int:
        return sum(
            phone.is_vowel
            for word in pronounce(recording.text.split(), recording.language)
            for phone in word
        )

    syllable_count = length_ratio * count_syllables(shot)
    return sorted(
        (candidate for candidate in candidates if candidate.text != shot.text),
        key=lambda candidate: abs(count_syllables(candidate) - syllable_count),
    )[:4]
