"""The speed of video extraction on a GPU, and where its time goes. It needs any video, and no corpus.

    python benchmarks/devices.py throughput VIDEO --layout 4x16 --layout 8x8
    python benchmarks/devices.py profile VIDEO

`otio-vfa compare-devices` compares whole runs, and their results, with the CPU's.
"""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import click

from otio_vfa import Settings
from otio_vfa.batched.options import DEFAULT_BATCH_OPTIONS, BatchOptions
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.features.chunk_plan import ChunkingOptions
from otio_vfa.features.models import Models
from otio_vfa.features.processes import keep_processes_alive
from otio_vfa.features.workers import LocalWorkers
from otio_vfa.media.container import probe_media

DEFAULT_LAYOUT = f"{DEFAULT_BATCH_OPTIONS.max_process_count}x{DEFAULT_BATCH_OPTIONS.range_count}"

video_argument = click.argument("video", type=click.Path(exists=True, path_type=Path))
device_option = click.option("--device", default="cuda", show_default=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("throughput")
@video_argument
@device_option
@click.option(
    "--minutes", default=32.0, show_default=True, help="VIDEO is repeated to this length."
)
@click.option(
    "--layout",
    "layouts",
    multiple=True,
    default=[DEFAULT_LAYOUT],
    show_default=True,
    help="Processes, and ranges per process.",
)
def measure_throughput(video: Path, device: str, minutes: float, layouts: tuple[str, ...]) -> None:
    """Time decoding, face tracking and the lip network, in workers that have been started."""
    source, settings = make_range(video, ChunkingOptions.grid_seconds), Settings(device=device)
    sources = [source] * max(round(60 * minutes / source.duration), 1)
    for layout in layouts:
        process_count, range_count = map(int, layout.split("x"))
        options = BatchOptions(
            max_process_count=process_count,
            range_count=range_count,
            max_active_pixels=range_count * probe_media(video).pixel_count,
        )
        workers = LocalWorkers(
            max(settings.worker_count, process_count), Models.from_settings(settings), options
        )
        with keep_processes_alive(), closing(workers):
            startup_seconds = time_extraction(workers, [make_range(video, 2)] * len(sources))
            seconds = time_extraction(workers, sources)
        print(
            f"{device} {layout}: {float(len(sources) * source.duration) / seconds:.1f} times real",
            f"time ({seconds:.1f} s), after {startup_seconds:.1f} s of start-up and warm-up",
            flush=True,
        )


@main.command("profile")
@video_argument
@device_option
@click.option("--seconds", default=10, show_default=True, help="Length of each range.")
@click.option("--ranges", "range_count", default=DEFAULT_BATCH_OPTIONS.range_count)
def profile_batch(video: Path, device: str, seconds: int, range_count: int) -> None:
    """Time one batch in this process: decoding alone, then each kind of request."""
    from otio_vfa.batched.frames import BatchedCrop
    from otio_vfa.features import batched_video

    models = Models.from_settings(Settings(device=device))
    sources = [make_range(video, seconds)] * range_count
    options = replace(DEFAULT_BATCH_OPTIONS, range_count=range_count)
    run_batch, batch_times, decoded_formats = BatchedCrop.__call__, defaultdict(list), Counter()

    def time_batch(function, requests):
        start_time, results = time.perf_counter(), run_batch(function, requests)
        key = f"{function._sampler.__name__} {function._size}"
        batch_times[key].append((len(requests), time.perf_counter() - start_time))
        return results

    def decode_only(source, models, engine, reader):
        def count_formats(frames):
            for frame in frames:
                decoded_formats[frame.decoded.format.name] += 1
                yield frame

        for _ in reader.transfer(count_formats(reader.decode(source))):
            pass
        return batched_video.DecodedFaces([], [])

    def report_extraction(label, batch):
        start_time, start_cpu_time = time.perf_counter(), time.thread_time()
        for outcome in batched_video.extract_video_batch(batch, models, options):
            if isinstance(outcome, Exception):
                raise outcome
        elapsed, frame_count = time.perf_counter() - start_time, len(batch) * batch[0].frame_count
        cpu_us = 1e6 * (time.thread_time() - start_cpu_time) / frame_count
        print(f"{label}: {elapsed:.2f} s, {frame_count / elapsed:.0f} frames/s,", end=" ")
        print(f"{cpu_us:.0f} us of the main thread per frame", flush=True)

    report_extraction("warm-up", [make_range(video, 2)] * range_count)
    with patch.object(batched_video, "decode_video", decode_only):
        report_extraction("decoding only", sources)
    print("decoded formats:", dict(decoded_formats))
    with patch.object(BatchedCrop, "__call__", time_batch):
        report_extraction("everything", sources)
    for key, batches in batch_times.items():
        sizes, durations = zip(*batches, strict=True)
        print(
            f"  {key}: {sum(durations):.2f} s in {len(batches)} batches of",
            f"{sum(sizes) / len(batches):.1f}; shortest {1000 * min(durations):.2f} ms",
        )


def make_range(video: Path, max_seconds: int) -> VideoRange:
    info = probe_media(video)
    duration = min(max_seconds, int(info.duration or 1))
    return VideoRange(video, info.origin, Fraction(0), Fraction(duration))


def time_extraction(workers: LocalWorkers, sources: list[VideoRange]) -> float:
    start_time = time.perf_counter()
    with ThreadPoolExecutor(workers.concurrency) as pool:
        list(pool.map(workers.extract_features, sources))
    return time.perf_counter() - start_time


if __name__ == "__main__":
    main()
