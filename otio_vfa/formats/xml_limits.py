"""Size limits of XML timelines, checked before any reference by id is expanded."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

from otio_vfa.timeline.flatten import MAX_CLIP_COUNT, MAX_NESTING_DEPTH

MAX_TIMELINE_BYTES = 512 * 2**20  # an annotated feature film is about 50 MB
# A nested sequence is five XML elements and two OTIO levels. The rest allows for bins and filters.
MAX_ELEMENT_DEPTH = 3 * MAX_NESTING_DEPTH
MAX_ELEMENT_COUNT = 300 * MAX_CLIP_COUNT


class _Size(NamedTuple):
    height: int
    clip_count: int
    element_count: int


def check_expanded_size(
    root: Element,
    clip_tags: Collection[str],
    reference_tags: Collection[str],
    expand_reference: Callable[[Element], Iterable[Element]],
) -> None:
    """Raise `ValueError` if `root` exceeds a limit once its references are expanded.

    `expand_reference` returns the children of an element with one of `reference_tags`, including
    those that it refers to. A reference cycle exceeds the depth limit.
    """
    sizes: dict[Element, _Size] = {}
    measured_tags = {*clip_tags, *reference_tags}

    def measure_element(element: Element, depth: int, is_shared: bool) -> _Size:
        _check_depth(depth)
        if size := sizes.get(element):
            _check_depth(depth + size.height)
            return size
        is_reference = element.tag in reference_tags
        height, clip_count, element_count = 0, int(element.tag in clip_tags), 1
        for child in expand_reference(element) if is_reference else element:
            if not len(child) and child.tag not in measured_tags:
                element_count += 1  # most elements are leaves, which need no call
                continue
            size = measure_element(child, depth + 1, is_reference)
            height = max(height, size.height + 1)
            clip_count += size.clip_count
            element_count += size.element_count
            check_clip_count(clip_count)
            _check_element_count(element_count)
        _check_element_count(element_count)
        size = _Size(height, clip_count, element_count)
        if is_shared or is_reference:
            sizes[element] = size
        return size

    measure_element(root, 0, False)


def check_clip_count(clip_count: int) -> None:
    """Raise `ValueError` if `clip_count` exceeds the limit."""
    if clip_count > MAX_CLIP_COUNT:
        raise ValueError(f"with its nests it has more than {MAX_CLIP_COUNT:,} clips")


def _check_element_count(element_count: int) -> None:
    if element_count > MAX_ELEMENT_COUNT:
        raise ValueError(f"it expands to more than {MAX_ELEMENT_COUNT:,} XML elements")


def _check_depth(depth: int) -> None:
    if depth > MAX_ELEMENT_DEPTH:
        raise ValueError(f"it nests more than {MAX_NESTING_DEPTH} deep")
