"""Dubbing paperwork: the cue sheet, retake lists, and markers for a DAW."""
