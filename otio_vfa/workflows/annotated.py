"""The result of annotating one input."""

from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from otio_vfa.core.atomic import require_writable
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.settings import Settings
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.repair.slip.report import Slip
from otio_vfa.review.rounds.report import RoundReport
from otio_vfa.timeline.pickling import reduce_with_timeline
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.staleness import invalidate_stale_results
from otio_vfa.workflows.check import Checked
from otio_vfa.workflows.clip_storage import ClipReport
from otio_vfa.workflows.inputs import OpenedInput
from otio_vfa.workflows.report import write_review_page


@dataclass(frozen=True)
class Annotated:
    """The annotated copy of one input, and its results."""

    timeline: TimelineRoot
    clips: list[ClipReport]
    timelines: list[TimelineResults]  # one per timeline in the input, in timeline time
    slips: list[Slip]
    written: list[OutputFile]
    checked: Checked  # the verdict on its sync
    base: Path  # the base directory of its relative URLs
    settings: Settings
    # one per timeline that was compared with a previous round of review
    rounds: list[RoundReport] = field(default_factory=list)
    source: Path | None = None  # the input, if it was a file

    __reduce__ = reduce_with_timeline

    @classmethod
    def from_input(cls, opened: OpenedInput, settings: Settings) -> "Annotated":
        """Return the result of `opened` with empty lists, to which each timeline is then added."""
        return cls(
            opened.root,
            [],
            [],
            [],
            [],
            Checked([]),
            opened.base_directory,
            settings,
            [],
            opened.source,
        )

    @property
    def has_failures(self) -> bool:
        return any(clip.result.status == "failed" for clip in self.clips)

    @property
    def has_results(self) -> bool:
        """Whether this run timed a word, scored a line or found a fault."""
        has_sync = any(track.score is not None or track.faults for track in self.checked.tracks)
        return has_sync or any(clip.result.lines for clip in self.clips)

    @property
    def offline(self) -> list[ClipReport]:
        return [clip for clip in self.clips if clip.result.is_offline]

    @property
    def lowest_score(self) -> int | None:
        scores = (line.score for results in self.timelines for _, _, line in results.sync_lines)
        return min((score for score in scores if score is not None), default=None)

    @track_inputs()
    def write_report(
        self, path: str | PathLike[str], progress: ProgressCallback = ignore_progress
    ) -> None:
        """Write the review page to `path`. `annotate_file(report=...)` is faster: it decodes once."""
        opened = OpenedInput.from_root(self.timeline.clone(), self.base, self.settings)
        protect_inputs([*self.settings.input_paths, *(file.path for file in self.written)])
        require_writable(Path(path))
        for flat in opened.flat_timelines:
            invalidate_stale_results(flat, opened.linker)
        with closing(FeatureExtractor(self.settings, progress, with_previews=True)) as extractor:
            write_review_page([opened], Path(path), self.settings, extractor, progress)
