import math
import os
import sys
import warnings

import pytest

from rightvoice.errors import RightVoiceError
from rightvoice.util import progress
from rightvoice.util.files import atomic
from rightvoice.util.jobs import Shard, Workers


@pytest.mark.parametrize("jobs", [1, 2])
def test_every_task_comes_back_with_its_own_result(jobs):
    assert dict(Workers(jobs).map(math.isqrt, [n * n for n in range(20)], "")) == {n * n: n for n in range(20)}


def test_an_error_in_a_worker_reaches_the_user_whole():
    with pytest.raises(RightVoiceError, match="--shard x: it is not I/N"):
        list(Workers(2).map(Shard.parse, ["1/2", "x"], ""))


def test_a_dead_worker_is_a_clear_error_and_the_next_call_works():
    with pytest.raises(RightVoiceError, match="lower --jobs"):
        list(Workers(2).map(os._exit, [1, 1], ""))
    assert sorted(Workers(2).map(abs, [-1, -2], "")) == [(-2, 2), (-1, 1)]


def test_a_worker_that_grows_is_kept(recwarn):
    def grow(_):
        from loky import process_executor

        # loky measures a worker after its first task, and then at most once a second.
        process_executor._MEMORY_LEAK_CHECK_DELAY = -1
        sys.tasks_done = getattr(sys, "tasks_done", 0) + 1
        sys.ballast = b"x" * 350_000_000 if sys.tasks_done == 2 else None
        return os.getpid()

    assert len({worker for _, worker in Workers(2).map(grow, range(8), "")}) <= 2
    assert [str(warning.message) for warning in recwarn] == []


def test_a_worker_does_not_warn_of_a_librarys_backslashes():
    def shown(message):
        with warnings.catch_warnings(record=True) as caught:
            warnings.warn(message, SyntaxWarning, stacklevel=1)
        return bool(caught)

    expected = {"invalid escape sequence 'X'": False, '"X" is an invalid escape sequence': False, "other": True}
    assert dict(Workers(2).map(shown, list(expected), "")) == expected


def test_shards_split_the_work_without_gap_or_overlap():
    parts = [Workers(shard=Shard.parse(f"{number}/3")).share(range(10)) for number in (1, 2, 3)]
    assert sorted(task for part in parts for task in part) == list(range(10))


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b", "-1/2", "1/2/3"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(RightVoiceError, match="1/4"):
        Shard.parse(text)


def test_an_interrupted_write_leaves_the_old_file_and_no_scratch(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a", "old")]


def test_progress_counts_what_the_batches_hold(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SHORTEST_GAP_S", 0)
    list(Workers(1).map(sum, [[1] * 64, [1] * 6], "Checking", len, size=len, unit="file"))
    assert [line.partition(" in ")[0] for line in capsys.readouterr().err.splitlines()] == [
        "Checking: 64 of 70 files",
        "Checking: 70 of 70 files",
    ]


def test_a_failed_warm_up_costs_the_work_nothing():
    Workers(2).warm_up(lambda: 1 / 0)
    assert dict(Workers(2).map(abs, [-1, -2], "")) == {-1: 1, -2: 2}


def test_numba_has_one_thread_in_a_worker():
    pytest.importorskip("numba")

    def threads(_):
        import numba

        return numba.get_num_threads()

    assert [count for _, count in Workers(2).map(threads, range(2), "")] == [1, 1]
