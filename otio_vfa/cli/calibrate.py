"""The subcommand that fits the sync score to a studio's own ratings."""

import json
from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.serialization import serialize


@click.command()
@click.argument("ratings", type=options.EXISTING_FILE)
@options.annotated_sources
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--classes",
    type=click.Choice([2, 3, 5]),
    default=2,
    show_default=True,
    help="The number of rating levels to distinguish.",
)
@click.option(
    "--searches",
    type=click.IntRange(1, 360),
    default=200,
    show_default=True,
    help="The number of random forest configurations to try.",
)
@click.option(
    "--distances-only", is_flag=True, help="Learn from PhoVis's distances alone, as the paper does."
)
@options.phovis
def calibrate(
    ratings: Path,
    sources: tuple[Path, ...],
    output: Path,
    classes: int,
    searches: int,
    distances_only: bool,
    **option_values: Any,
) -> None:
    """Fit the sync score to a sheet of your own RATINGS, from 1 to 5, of lines in annotated timelines.

    The sheet of decisions that the review page downloads is one.
    """
    from otio_vfa.sync.phovis.perceptual import (
        PerceptualModel,
        fit_forest,
        get_distance_version,
        list_measures,
    )
    from otio_vfa.training.ratings import read_rated_lines
    from otio_vfa.workflows.stored_results import load_timeline_results

    settings = options.build_settings(option_values)
    results = [result for path in sources for result in load_timeline_results(path)]
    require_writable(output)
    lines, mean_ratings, unusable_count = read_rated_lines(ratings, results, distances_only)
    distance_version = get_distance_version(lines)
    measures = [] if distances_only else list_measures(lines)
    forest, metrics = fit_forest(lines, mean_ratings, classes, measures, searches)
    model = PerceptualModel(
        forest, classes, measures, settings.visemes, settings.metric, distance_version
    )
    model.save(output)
    terminal.print_message(
        f"Wrote {output}, from {len(lines)} lines; {unusable_count} more had no measurements."
    )
    terminal.print_message(f"On the lines held out: {json.dumps(serialize(metrics))}")
