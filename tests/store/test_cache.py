import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kinemap.store.cache import ENTRY_BYTES, Cache


def test_the_least_recently_used_entry_goes_first():
    cache, loads = Cache(2 * ENTRY_BYTES), []
    for key in "abacab":
        cache.get(key, lambda: 1, lambda key=key: loads.append(key))
    assert "".join(loads) == "abcb"
    assert cache.bytes == 2 * ENTRY_BYTES


def test_a_slow_load_happens_once_and_holds_up_no_other_key():
    cache, go, loads = Cache(10 * ENTRY_BYTES), threading.Event(), []

    def slow():
        loads.append(go.wait())
        return "slow"

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(cache.get, "slow", lambda: 1, slow) for _ in range(4)]
        assert cache.get("quick", lambda: 1, lambda: "quick") == "quick"
        go.set()
    assert ([future.result() for future in waiting], loads) == (["slow"] * 4, [True])


def test_a_failed_load_is_tried_again():
    cache = Cache(ENTRY_BYTES)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1, lambda: 1 / 0)
    assert cache.get("key", lambda: 1, lambda: "loaded") == "loaded"
