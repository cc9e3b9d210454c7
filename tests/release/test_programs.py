"""The examples of the release's docs/api.md still run. tests/test_manual.py does the same for its walk-throughs."""

import gzip
import re
from functools import partial

from release.pinned import LATEST

import rightvoice


def test_the_released_examples_of_the_api_run(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {**corpus._asdict(), "clips": 3, "words": False, "jobs": 1}
    monkeypatch.setattr(rightvoice, "build", partial(rightvoice.build, **small), raising=False)
    monkeypatch.setattr(rightvoice, "score", partial(rightvoice.score, words=False), raising=False)
    manual = gzip.decompress((LATEST / "api.md.gz").read_bytes()).decode()
    names = {"my_model": lambda mixture, sample: mixture / 2}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert names["result"].made == len(names["scores"].items) == 3
    assert names["comparison"].verdict == "no clear difference"
    assert len(names["items"]) == 6
