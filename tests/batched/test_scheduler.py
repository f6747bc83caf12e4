"""Requests of sequential tasks and of threads are combined into batches."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from otio_vfa.batched.scheduler import BatchScheduler
from otio_vfa.features.batcher import Batcher


@pytest.mark.parametrize("seed", range(5))
def test_random_tasks_get_the_results_of_sequential_calls(seed):
    generator, scheduler, batch_sizes = random.Random(seed), BatchScheduler(), []

    def multiply(factor, values):
        batch_sizes.append(len(values))
        return [factor * value + 1 for value in values]

    functions = [partial(multiply, factor) for factor in (2, 3, 5)]
    programs = [generator.choices(functions, k=generator.randrange(30)) for _ in range(12)]

    def run_program(program, value, call):
        for function in program:
            value = call(function, value)
        return value

    def call_batched(function, value):
        value = scheduler.wait_for(pool.submit(int, value)) if value % 7 == 0 else value
        return scheduler.request(function, value)

    tasks = [partial(run_program, program, index) for index, program in enumerate(programs)]
    with ThreadPoolExecutor(2) as pool:
        results = scheduler.run_tasks([partial(task, call_batched) for task in tasks], 5)
    assert 1 < max(batch_sizes) <= 5
    assert results == [task(lambda function, value: function([value])[0]) for task in tasks]


def test_an_error_fails_only_the_tasks_that_it_concerns():
    scheduler = BatchScheduler()
    tasks = [
        lambda: scheduler.request(lambda values: [1 / value for value in values], 0),
        lambda: scheduler.request(list, "text") + 1,
        lambda: scheduler.request(list, 7),
    ]
    batch_error, task_error, result = scheduler.run_tasks(tasks, 3)
    assert (type(batch_error), type(task_error), result) == (ZeroDivisionError, TypeError, 7)


def test_a_rare_request_is_served_before_the_common_ones_end():
    scheduler, completed = BatchScheduler(), []

    def run_task(name, function, request_count):
        for _ in range(request_count):
            scheduler.request(function, None)
        completed.append(name)

    tasks = [*[partial(run_task, "common", list, 100)] * 8, partial(run_task, "rare", tuple, 1)]
    scheduler.run_tasks(tasks, len(tasks))
    assert completed[0] == "rare"


def test_batcher_runs_batches_concurrently_within_their_size_limit():
    batches, barrier = [], threading.Barrier(2, timeout=60)

    def negate(values):
        batches.append(values)
        if len(batches) <= 2:
            barrier.wait()
        return [-value for value in values]

    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(Batcher(negate, 2, 4, collection_seconds=0.05), range(20)))
    assert results == [-value for value in range(20)]
    assert 1 < max(map(len, batches)) <= 4
