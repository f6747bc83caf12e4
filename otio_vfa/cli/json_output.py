"""`--json`, which writes a command's results to a file or to standard output."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, cast

import click

from otio_vfa.cli import options
from otio_vfa.core.atomic import write_atomically


@dataclass(frozen=True)
class JsonOutput:
    """The destination that `--json` names. Without that option, both fields are None."""

    path: Path | None = None
    stream: TextIO | None = None

    def write(self, results: object) -> None:
        if not (self.path or self.stream):
            return
        from otio_vfa.workflows.json_documents import to_json

        if self.path:
            with write_atomically(self.path) as temporary_path:
                temporary_path.write_text(to_json(results) + "\n")
        else:
            click.echo(to_json(results), self.stream)


def make_json_option(content: str) -> options.Decorator:
    """Return the option, which gives the parameter `json_output`. `content` is for its help."""
    return click.option(
        "--json",
        "json_output",
        metavar="FILE|-",
        callback=_open_destination,
        help=f"Write {content} to this file. "
        "With -, write it to standard output, and everything else to standard error.",
    )


def _open_destination(
    context: click.Context, option: click.Parameter, value: str | None
) -> JsonOutput:
    if value != "-":
        return JsonOutput(cast(Path | None, options.JSON_FILE(value, option, context)))
    output = JsonOutput(stream=sys.stdout)
    # The root context is closed even if a later option is invalid.
    context.find_root().with_resource(redirect_stdout(sys.stderr))
    return output
