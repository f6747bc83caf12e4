"""Scoring of candidate texts against the video, before they are recorded."""
