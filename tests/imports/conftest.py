import pytest
from support.made_up_calls import CALLS, mixed, write, write_labels

import rightvoice


@pytest.fixture
def calls(tmp_path):
    for name, turns in CALLS.items():
        write(tmp_path / "audio" / f"{name}.wav", mixed(turns))
    write_labels(tmp_path / "labels.csv", CALLS)
    return tmp_path


@pytest.fixture
def attempt(cli, tmp_path):
    def run(*flags, out="set", labels="labels.csv"):
        sources = ("--audio", tmp_path / "audio", *(("--labels", tmp_path / labels) if labels else ()))
        return cli("import", *sources, "--out", tmp_path / out, "--jobs", 1, *flags)

    return run


@pytest.fixture
def imported(attempt, tmp_path):
    def run(*flags, out="set", **settings):
        result = attempt(*flags, out=out, **settings)
        assert result.exit_code == 0, result.stderr
        return rightvoice.open_build(tmp_path / out)

    return run
