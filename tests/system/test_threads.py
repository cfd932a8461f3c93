import threading

import pytest

from ese.system.threads import Pipeline, slices

LARGE = 512 << 20


def test_items_keep_their_order_and_few_are_in_flight():
    done = []
    with Pipeline(lambda item: item + 1, lambda item: 2 * item, done.append) as pipeline:
        for item in range(50):
            pipeline.put(item, LARGE)
            assert len(done) >= item
        pipeline.drain()
    assert done == [2 * (item + 1) for item in range(50)]


def test_small_items_stay_in_the_calling_thread():
    threads = []
    with Pipeline(lambda item: threads.append(threading.current_thread())) as pipeline:
        pipeline.put(1, 1024)
    assert threads == [threading.current_thread()]


def test_an_error_reaches_the_caller_and_nothing_after_it_is_done():
    done = []
    with pytest.raises(ZeroDivisionError), Pipeline(lambda item: 6 // item, done.append) as pipeline:
        for item in (0, 1, 2):
            pipeline.put(item, LARGE)
        pipeline.drain()
    assert done == []


def test_leaving_stops_a_stage_at_its_next_slice():
    started = threading.Event()

    def endless(item):
        started.set()
        while True:
            list(slices(memoryview(b"x")))

    threads = threading.active_count()
    with Pipeline(endless) as pipeline:
        pipeline.put(1, LARGE)
        started.wait()
    assert threading.active_count() == threads
