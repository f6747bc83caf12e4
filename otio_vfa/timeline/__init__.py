"""Conversion from OpenTimelineIO to edit lists, and from results back to OpenTimelineIO."""
