"""Section headings in `--help`, for the list of commands and for long lists of options."""

import sys
from collections.abc import Iterable
from typing import Any

import click

MAX_UNGROUPED_OPTION_COUNT = 10

_DEFAULT_SECTION = "Options"
# Parameter names by heading, so that an option is under the same heading in every command.
_OPTION_SECTIONS = {
    "Words": "evidence transcript whisper vocabulary vocabulary_file aligner mfa_model mfa_dictionary",
    "Speakers": "speaker_count speaker_name",
    "Tracks and languages": "language track dub stream channel",
    "Media": "search path_map relink rate proxies",
    "Markers and timecode": "markers editor start drop_frame",
    "Subtitles": "subtitle_track subtitle_speakers "
    "word_times offset reading_speed shortest_cue cue_gap",
    "Sync": "limit_early limit_late dub_limit_early dub_limit_late fail_under sample "
    "fix_sync fix_dubs ratings_model visemes metric",
    "Models": "model adapt sound_model faces output_delay_ms",
    "Performance": "device workers cache",
    "Cluster": "scheduler worker_path_map tls_ca tls_cert tls_key",
}
_HEADING_BY_PARAMETER = {
    name: heading for heading, names in _OPTION_SECTIONS.items() for name in names.split()
}


class SectionedCommand(click.Command):
    """A command whose options are listed under headings, if it has many."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(context) if isinstance(param, click.Option)]
        headings = _HEADING_BY_PARAMETER if len(options) > MAX_UNGROUPED_OPTION_COUNT else {}
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in (_DEFAULT_SECTION, *_OPTION_SECTIONS)
        }
        for option in options:
            if row := option.get_help_record(context):
                sections[headings.get(option.name or "", _DEFAULT_SECTION)].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class SectionedGroup(click.Group):
    """A group whose commands are listed under headings, in the order in which they were added."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sections: dict[str, list[click.Command]] = {}

    def add_section(self, heading: str, commands: Iterable[click.Command]) -> None:
        self.sections[heading] = list(commands)
        for command in self.sections[heading]:
            self.add_command(command)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for heading, commands in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (f"{command.name:{name_width}}", _get_summary(command))
                        for command in commands
                    ]
                )


def _get_summary(command: click.Command) -> str:
    """Return the first sentence of the help. click's default truncates it to one line."""
    return command.get_short_help_str(limit=sys.maxsize)
