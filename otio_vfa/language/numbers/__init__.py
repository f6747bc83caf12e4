"""Numbers as they are spoken: a module for each kind, which `expansion` tries in turn."""
