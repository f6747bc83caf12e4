"""The dialogue map: who speaks when, in timeline time, determined without a transcript."""
