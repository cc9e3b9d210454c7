import pytest
from support import made_up

from rightvoice.dataset.build_folder import open_build


@pytest.fixture(scope="session")
def flags(tmp_path_factory):
    return made_up.build_flags(tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="session")
def made_up_build(cli, flags, tmp_path_factory):
    """Seed 1, 6 clips, on one process."""
    folder = tmp_path_factory.mktemp("build")
    result = cli("build", "--seed", 1, *flags, "--clips", 6, "--jobs", 1, "--out", folder)
    assert result.exit_code == 0, result.stderr
    return open_build(folder)
