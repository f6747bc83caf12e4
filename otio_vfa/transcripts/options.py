"""Tunable thresholds of the transcript readers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParsingOptions:
    """Thresholds for inferring the structure that a transcript does not mark explicitly.

    Attributes:
        indent_tolerance_columns: The maximum indent difference between screenplay lines of the
            same element type.
        min_wrapped_line_characters: A plain text line of at least this length, with no final
            punctuation, is treated as hard-wrapped and joined to the next line.
        min_labelled_fraction: The fraction of lines that must start with a name and a colon, or
            with a time, for those to count as speaker labels or timestamps without other evidence.
        page_margin_fraction: The fraction of a PDF page's height, at the top and at the bottom,
            that may contain headers and footers.
        max_line_spacing_ratio: PDF line spacing, as a multiple of the text height, above which a
            blank line is inserted.
        min_pause_seconds: The minimum gap between TextGrid words that starts a new cue.
    """

    indent_tolerance_columns: int = 2
    min_wrapped_line_characters: int = 55
    min_labelled_fraction: float = 0.25
    page_margin_fraction: float = 0.09
    max_line_spacing_ratio: float = 1.6
    min_pause_seconds: float = 0.3


PARSING_OPTIONS = ParsingOptions()
