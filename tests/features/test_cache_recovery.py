"""A damaged cache is rebuilt, and an unusable one is reported once."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from otio_vfa.core.errors import InputError
from otio_vfa.features import cache
from tests.helpers.builders import invoke_cli

ARRAYS = {"values": np.arange(5)}


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    cache.put_entry("key", ARRAYS)
    return tmp_path / "cache" / "analysis" / "cache.db"


def run_sql(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)


def count_computations(key):
    calls = []
    for _ in range(3):
        arrays = cache.get_or_compute(key, lambda: calls.append(key) or ARRAYS)
        np.testing.assert_equal(arrays, ARRAYS)
    return len(calls)


DATABASE_DAMAGE = {
    "overwritten": lambda path: path.write_bytes(b"not a database" * 500),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "bad pages": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(32768, b"\xff")),
    "no table": lambda path: run_sql(path, "DROP TABLE Cache"),
    "no column": lambda path: run_sql(path, "ALTER TABLE Cache DROP COLUMN mode"),
    "bad mode": lambda path: run_sql(path, "UPDATE Cache SET mode = 1, value = 7"),
    "no file name": lambda path: run_sql(path, "UPDATE Cache SET filename = NULL"),
    "bad file name": lambda path: run_sql(path, "UPDATE Cache SET filename = x'00ff'"),
    "no file": lambda path: next(path.parent.rglob("*.val")).unlink(),
}


@pytest.mark.parametrize("is_new_process", [False, True])
@pytest.mark.parametrize("damage", DATABASE_DAMAGE)
def test_a_damaged_cache_stores_results_again(database, damage, is_new_process, caplog):
    DATABASE_DAMAGE[damage](database)
    if is_new_process:
        cache._create_cache.cache_clear()
    assert count_computations("key") == 1
    assert "cannot be used" not in caplog.text


def test_a_damaged_size_counter_is_rebuilt(database):
    run_sql(database, "UPDATE Settings SET value = NULL WHERE key = 'size'")
    assert count_computations("other key") == 1


def test_concurrent_threads_rebuild_the_cache_once(database, caplog):
    DATABASE_DAMAGE["overwritten"](database)
    keys = [f"key {index}" for index in range(8)]
    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: cache.put_entry(key, ARRAYS), keys))
    assert all(map(cache.get_entry, keys))
    assert ["is being rebuilt" in message for message in caplog.messages] == [True]


def test_the_cache_command_rebuilds_a_damaged_database(database):
    DATABASE_DAMAGE["overwritten"](database)
    assert "holds 0 entries" in invoke_cli("cache").output
    assert not list(database.parent.rglob("*.val"))


def test_an_unusable_cache_is_reported_once(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "file"))
    assert count_computations("key") == 3
    (message,) = caplog.messages
    assert "cannot be used" in message and "OTIO_VFA_CACHE" in message


def test_a_locked_database_is_reported_and_not_deleted(database, monkeypatch, caplog):
    monkeypatch.setattr(cache._open_cache(), "_timeout", 0)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        assert cache.get_entry("key") is None
    assert "is locked" in caplog.text
    assert count_computations("key") == 0


@pytest.mark.parametrize("limit", ["nan", "-1", "large"])
def test_an_invalid_size_limit_is_an_input_error(database, monkeypatch, limit):
    monkeypatch.setenv("OTIO_VFA_CACHE_GB", limit)
    with pytest.raises(InputError, match="OTIO_VFA_CACHE_GB"):
        cache.get_entry("key")
