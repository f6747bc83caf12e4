"""Detecting the editor that exported a timeline."""

import opentimelineio as otio

from otio_vfa.core.settings import Editor

FCPXML_NAMESPACE = "fcpxml"  # added by the FCPXML reader

# Interchange formats come last, since an editor may pass their metadata through.
_EDITOR_BY_NAMESPACE: dict[str, Editor] = {
    "Resolve_OTIO": "resolve",
    "kdenlive": "kdenlive",
    "PremierePro_OTIO": "premiere",
    "fcp_xml": "premiere",
    FCPXML_NAMESPACE: "finalcut",
    "AAF": "avid",
}


def detect_editor(root: otio.core.SerializableObject) -> Editor:
    """Return the editor whose metadata namespace `root` has, or "resolve" if it has none."""
    if isinstance(root, otio.schema.SerializableCollection) and len(root):
        return detect_editor(root[0])
    owners = [root, getattr(root, "tracks", None)]
    namespaces = {namespace for owner in owners for namespace in getattr(owner, "metadata", ())}
    return next(
        (editor for namespace, editor in _EDITOR_BY_NAMESPACE.items() if namespace in namespaces),
        "resolve",
    )


def is_premiere_otio(root: otio.core.SerializableObject) -> bool:
    """Return whether `root` is a timeline, or its stack, that Premiere itself exported as OTIO."""
    return "PremierePro_OTIO" in getattr(root, "metadata", ())
