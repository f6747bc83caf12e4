"""A transcript that people read and edit, as Word or plain text."""
