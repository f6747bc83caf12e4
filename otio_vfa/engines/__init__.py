"""Third-party speech engines: Whisper, Montreal Forced Aligner and PocketSphinx."""
