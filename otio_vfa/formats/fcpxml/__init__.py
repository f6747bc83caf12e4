"""FCPXML, the interchange format of Final Cut Pro 10 and later."""
