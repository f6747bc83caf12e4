"""Synthetic footage with exact timings."""
