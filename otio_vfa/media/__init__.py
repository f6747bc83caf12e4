"""Decoding and encoding of media files: containers, video frames and audio samples."""
