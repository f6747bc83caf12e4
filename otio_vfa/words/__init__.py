"""Aligning transcripts to an edit list, by its audio and by the lips."""
