"""Finding the passages that an editor kept in a transcript."""
