"""Work on a kept thread ends as it would on a new one."""

import random
import threading
import time
from contextvars import ContextVar
from queue import SimpleQueue

import pytest
from runtime.base import fast_path, kept_threads
from runtime.base.threads import Threads

MARK = ContextVar("mark", default=None)


def until(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.001)


def done_by(threads, work, name):
    """Returns once the thread is idle again."""
    answers = SimpleQueue()
    assert threads.start(lambda: answers.put(work()), name)
    answer = answers.get(timeout=30)
    until(lambda: threads._kept.idle)
    return answer


def test_the_next_work_gets_the_same_thread_under_its_own_name_and_none_of_its_context():
    threads = Threads()
    first = done_by(threads, lambda: (MARK.set("first"), threading.current_thread())[1], "a")
    second = done_by(threads, lambda: (threading.current_thread(), threading.current_thread().name, MARK.get()), "b")
    assert second == (first, "b", None)


def test_work_does_not_wait_for_a_thread_that_is_left_behind():
    threads, stuck = Threads(), threading.Event()
    done_by(threads, list, "a")
    threads.start(stuck.wait, "stuck")
    assert done_by(threads, lambda: "done", "b") == "done"
    stuck.set()


def test_an_idle_thread_ends_and_no_work_is_lost_as_it_does(monkeypatch):
    monkeypatch.setattr(kept_threads, "_IDLE_SECONDS", 0.0005)
    threads, answers, dice = Threads(), SimpleQueue(), random.Random(3)
    used = []
    for _ in range(300):
        threads.start(lambda: answers.put(threading.current_thread()), "a")
        used.append(answers.get(timeout=30))
        time.sleep(dice.uniform(0, 0.001))
    until(lambda: not any(thread.is_alive() for thread in used))
    assert threads._kept.idle == []


@pytest.mark.parametrize("keeps", [True, False])
def test_random_pieces_are_each_done_once_in_order_and_at_most_so_many_at_a_time(keeps, monkeypatch):
    monkeypatch.setattr(fast_path, "fast_path_switch", lambda _, take: take() if keeps else None, raising=False)
    threads, dice = Threads(), random.Random(5)

    def attempt(pieces, most, faulty):
        tried, at_work, peaks = [], [], [0]

        def work(piece):
            tried.append(piece)
            at_work.append(piece)
            peaks.append(len(at_work))
            inner = threads.map(str, [piece, -piece], 2)
            at_work.remove(piece)
            if piece in faulty:
                raise IndexError(piece)
            return inner

        if faulty:
            with pytest.raises(IndexError, match=f"^{min(faulty)}$"):
                threads.map(work, pieces, most)
        else:
            assert threads.map(work, pieces, most) == [[str(piece), str(-piece)] for piece in pieces]
        assert (sorted(tried), max(peaks) <= most) == (pieces, True)

    for _ in range(40):
        pieces = list(range(dice.randrange(12)))
        attempt(pieces, dice.randint(1, 5), [piece for piece in pieces if dice.random() < 0.1])
