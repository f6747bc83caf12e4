"""Matching shots with recordings, and fitting takes to video."""
