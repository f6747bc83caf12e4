"""Decoders that compute word and phone times from a text and per-frame phone scores.

A frame is a 10 ms feature frame unless it is called pooled. Frame ranges are half-open, and
boundary `n` is the start of frame `n`. Scores and costs are in nats (natural logarithms).
"""
