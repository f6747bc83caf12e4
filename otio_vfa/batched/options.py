"""Tunable parameters of batched face tracking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BatchOptions:
    """How video ranges are divided among processes and batches.

    Attributes:
        max_process_count: Processes that share the GPU. Each runs the tracking logic on one core.
        process_memory_bytes: GPU memory that one process is assumed to need.
        range_count: Video ranges per process, and crops per batch.
        max_active_pixels: Limit of the sum of the frame sizes that one process decodes at once.
        detector_batch_size: Crops per batch of a detector, which few frames need.
        prefetch_frames: Frames per call of a decoder thread. One call runs ahead of the tracker.
        collection_seconds: Time for which an idle process waits for more ranges to be submitted.
    """

    max_process_count: int = 4
    process_memory_bytes: float = 5e9
    range_count: int = 16
    max_active_pixels: float = 34e6
    detector_batch_size: int = 8
    prefetch_frames: int = 4
    collection_seconds: float = 0.1


DEFAULT_BATCH_OPTIONS = BatchOptions()
