"""Parsing editors' media URLs. OTIO's helpers drop drive letters and truncate at `#`."""

import re
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"[A-Za-z][\w+.-]+://")
_DRIVE = re.compile(r"/*([A-Za-z]:/.*)", re.DOTALL)


def is_remote(url: str) -> bool:
    """Return whether `url` has a scheme other than `file`."""
    return bool(_SCHEME.match(url)) and not url.lower().startswith("file:")


def is_absolute(path: str) -> bool:
    """Return whether `path`, a result of `parse_media_url`, is absolute on any operating system."""
    return path.startswith("/") or path[1:2] == ":"


def format_file_url(url: str) -> str:
    """Return an absolute path as a file URL in Premiere's form, and any other `url` unchanged."""
    path = parse_media_url(url)
    if url.lower().startswith("file:") or is_remote(url) or not is_absolute(path):
        return url
    if path.startswith("//"):
        return f"file:{quote(path)}"
    return f"file://localhost/{quote(path.lstrip('/'))}"


def parse_media_url(url: str) -> str:
    """Return the path of a file URL or plain path, with forward slashes; `//host/...` for a share."""
    if not url.lower().startswith("file:"):
        return url.replace("\\", "/")
    path = unquote(url[len("file:") :]).replace("\\", "/")
    path = re.sub(r"^//localhost(?=/)", "", path, flags=re.IGNORECASE)
    if drive := _DRIVE.fullmatch(path):
        return drive[1]
    return re.sub(r"^/{3,}", "/", path)
