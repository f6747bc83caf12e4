"""Rounds of review: comparing a new delivery with the previous one, and carrying decisions over."""
