"""Transcript parsing, with one reader for each file format."""
