import pytest

from rightvoice.util import progress


@pytest.fixture
def logged(monkeypatch, capsys):
    """What work of `steps` steps writes to a log, on a made-up clock."""

    def work(steps, step_s, total, unit="item", step=1):
        now = [0.0]
        monkeypatch.setattr(progress, "monotonic", lambda: now[0])
        with progress.progress_bar("Work", total, unit) as bar:
            for _ in range(steps):
                now[0] += step_s
                bar.update(step)
        return capsys.readouterr().err

    return work


def test_a_log_gets_a_few_plain_lines(logged):
    assert logged(1200, 1, 1200) == (
        "Work: 10 of 1,200 items in 00:10, about 19:50 left\n"
        "Work: 300 of 1,200 items in 05:00, about 15:00 left\n"
        "Work: 600 of 1,200 items in 10:00, about 10:00 left\n"
        "Work: 900 of 1,200 items in 15:00, about 05:00 left\n"
        "Work: 1,200 of 1,200 items in 20:00\n"
    )


def test_quick_work_is_silent(logged):
    assert logged(9, 1, 9) == ""


def test_work_that_stops_early_says_how_far_it_got(logged):
    assert logged(12, 1, 100_000_000, "B", 100_000).splitlines()[-1] == "Work: 1.20MB of 100MB in 00:12"


def test_work_of_unknown_length_is_heard_from_twice_an_hour(logged):
    assert [line.split()[1] for line in logged(4000, 1, None, "row").splitlines()] == ["10", "1,810", "3,610", "4,000"]
