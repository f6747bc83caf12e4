"""Audiovisual sync: line scores, offsets, drift, faults and verdicts."""
