import os
import random
import resource
import shutil
import subprocess
import sys

from ipo_tui.paths import bytes_in, cache_folder
from ipo_tui.vision.cache import DiskCache

ENTRIES = {f"key {number}": random.Random(number).randbytes(3072) for number in range(40)}


def test_damage_anywhere_gives_misses_and_never_a_wrong_value():
    cache, chance = DiskCache("images"), random.Random(0)
    cache.put(ENTRIES)
    whole = cache.path.read_bytes()
    harmed = [b"not a database" * 100, whole[: len(whole) // 2], whole[:50]]
    for start in [*range(0, 104, 2), *range(3950, 4120, 8), *chance.sample(range(len(whole) - 8), 40)]:
        harmed.append(whole[:start] + chance.randbytes(4) + whole[start + 4 :])
    misses = 0
    for content in harmed:
        cache.path.write_bytes(content)
        found = cache.get(list(ENTRIES))
        assert found.items() <= ENTRIES.items()
        misses += len(found) < len(ENTRIES)
        for _ in range(2):  # some damage shows only when the file is written to
            cache.put(ENTRIES)
            found = cache.get(list(ENTRIES))
        assert found == ENTRIES
    assert misses > 30


def test_the_cache_may_be_cleared_while_in_use():
    cache = DiskCache("images")
    cache.put(ENTRIES)
    shutil.rmtree(cache_folder())
    assert cache.get(list(ENTRIES)) == {}
    cache.put(ENTRIES)
    assert cache.get(list(ENTRIES)) == ENTRIES
    assert cache.path.stat().st_mode & 0o077 == 0


def test_a_full_disk_loses_only_the_new_entries():
    cache = DiskCache("images")
    cache.put({"old": b"value"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (32_768, limits[1]))
    try:
        cache.put(ENTRIES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert cache.get(["old", *ENTRIES]) == {"old": b"value"}


def test_eight_processes_fill_one_cache():
    script = """
import multiprocessing
from ipo_tui.vision.cache import DiskCache

def fill(writer):
    cache = DiskCache("images")
    start.wait()
    for n in range(20):
        cache.put({f"{writer} {n}": bytes([n]) * 999, "shared": b"same"})

forking = multiprocessing.get_context("fork")  # so that torch is imported once
start = forking.Barrier(8, timeout=60)
writers = [forking.Process(target=fill, args=[number]) for number in range(8)]
for writer in writers:
    writer.start()
for writer in writers:
    writer.join()
assert [writer.exitcode for writer in writers] == [0] * 8
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    expected = {f"{writer} {n}": bytes([n]) * 999 for writer in range(8) for n in range(20)}
    assert DiskCache("images").get(list(expected)) == expected


def test_past_its_limit_the_cache_drops_the_file_used_longest_ago_and_then_its_oldest_entries(monkeypatch):
    monkeypatch.setenv("IPO_TUI_CACHE_GB", "0.0004")
    for age, name in enumerate(("old", "recent")):
        (cache := DiskCache(name)).put(ENTRIES)
        os.utime(cache.path, (age, age))
    (cache := DiskCache("new")).put(ENTRIES)
    assert sorted(path.name.split("-")[0] for path in cache.path.parent.iterdir()) == ["new", "recent"]
    for number in range(400):
        cache.put({f"more {number}": bytes(3072)})
    assert bytes_in(cache_folder()) < 400_000 * 1.05
    assert list(cache.get(["key 0", "more 350", "more 399"])) == ["more 350", "more 399"]
