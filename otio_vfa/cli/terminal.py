"""Terminal output. Users' text is never interpreted as markup or control codes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from otio_vfa.core.progress import ProgressCallback

if TYPE_CHECKING:
    from otio_vfa.formats.output_files import OutputFile

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def sanitize_text(text: object, style: str = "") -> Text:
    """Return `text` in `style`, with a space in place of each control character."""
    return Text(_CONTROL_CHARACTER.sub(" ", str(text)), style)


def print_message(text: object) -> None:
    Console(soft_wrap=True).print(sanitize_text(text))


def print_error(text: object) -> None:
    Console(stderr=True, soft_wrap=True).print(Text("Error: ", "bold red") + sanitize_text(text))


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else sanitize_text(cell) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


@contextmanager
def draw_progress_bars() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar per stage on standard error, if that is a terminal."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    tasks: dict[str, rich.progress.TaskID] = {}

    def update_progress(stage: str, completed: float, total: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage)
        bars.update(tasks[stage], completed=completed, total=total)

    with bars:
        yield update_progress


def print_output_files(files: Iterable["OutputFile"]) -> None:
    for file in files:
        comment = (
            "it is empty, since there are no timed words"
            if file.is_empty
            else file.format_limitation
        )
        print_message(f"Wrote {file.path}" + (f" ({comment})." if comment else "."))
        for note in file.notes:
            print_message(f"  {note}")
