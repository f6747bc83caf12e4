"""Planning and reporting the moves that put audio back in sync."""
