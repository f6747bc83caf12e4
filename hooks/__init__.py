"""The hook scripts that OTIO loads."""
