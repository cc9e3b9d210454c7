import pytest
from support.published import write_mock


@pytest.fixture(scope="session")
def published_root(corpus, tmp_path_factory):
    return write_mock(tmp_path_factory.mktemp("published"), corpus.speech)
