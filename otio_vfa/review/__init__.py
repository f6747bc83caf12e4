"""Reviewing results: decisions, the review page and cue sheets."""
