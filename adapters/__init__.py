"""The output adapters and the media linker that OTIO loads."""

import opentimelineio as otio

from otio_vfa.formats.registry import FORMATS


def plugin_manifest() -> otio.plugins.manifest.Manifest:
    """Return the manifest. OTIO looks this function up by name."""
    manifest = otio.plugins.manifest.Manifest()
    manifest.media_linkers.append(otio.media_linker.MediaLinker("otio_vfa", "vfa_linker.py"))
    for format_name in (name for name in FORMATS if name != "otio"):
        name = f"vfa_{format_name.replace('-', '_')}"
        manifest.adapters.append(
            otio.adapters.Adapter(name, "vfa_export.py", [f"vfa-{format_name}"])
        )
    return manifest
