"""A run uses only as many worker processes as its media justify."""

from fractions import Fraction
from pathlib import Path

import pytest

from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.features.worker_slots import WorkerSlots


@pytest.mark.parametrize(
    ("video_durations", "audio_durations", "expected_count"),
    [([], [], 1), ([3], [3] * 5, 1), ([3] * 5, [], 3), ([], [400], 2), ([2700], [2700] * 5, 8)],
)
def test_slots_follow_the_distinct_media(video_durations, audio_durations, expected_count):
    slots = WorkerSlots(8)
    for range_type, durations in ((VideoRange, video_durations), (AudioRange, audio_durations)):
        for index, duration in enumerate(durations):
            source = range_type(Path(f"{index}.mov"), Fraction(0), Fraction(0), Fraction(duration))
            slots.add_sources([source])
            slots.add_sources([source, source])
    assert sum(slots.acquire(blocking=False) for _ in range(20)) == expected_count
