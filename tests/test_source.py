"""The examples of docs/development.md, applied to a copy of the source; and rules that the source keeps."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rightvoice.builder.render.codecs import transmit
from rightvoice.errors import RightVoiceError
from rightvoice.util.extras import EXTRAS

ROOT = Path(__file__).parents[1]
PARTS = ("rightvoice", "builder", "data_sources", "scoring", "systems")
MODULES = [path for part in PARTS for path in (ROOT / part).rglob("*.py") if path.resolve() == path]
USE = """
import json, sys, rightvoice
speech, timelines = sys.argv[1:]
sources = dict(speech=speech, timelines=timelines, rooms="rooms", recipe="recipe.toml")
build = rightvoice.build(seed=1, clips=2, words=False, jobs=1, **sources)
outputs = rightvoice.run(build, "quieter", outputs="out", jobs=1).outputs
report = rightvoice.report(build, rightvoice.score(build, "quieter", outputs, words=False, jobs=1))
print(json.dumps(report.as_json()))
"""
RECIPE = """
capture = {both_far = 1}
codec = {opus_nb = 1}
background = {none = 1}
sample = {clean = 1}
quotas = {quiet_target = 0}
"""


def test_the_examples_add_a_codec_a_branch_a_metric_a_corpus_and_a_system(corpus, tmp_path):
    for part in PARTS:
        shutil.copytree(ROOT / part, tmp_path / part, symlinks=True, ignore=shutil.ignore_patterns("voices"))
    for block in re.findall(r"```diff\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL):
        name, *lines = block.splitlines(keepends=True)
        path, added = tmp_path / name.strip(), "".join(line[1:] for line in lines if line[0] == "+")
        if lines[0][0] == " ":
            assert path.read_text().count(lines[0][1:]) == 1, block
            added = path.read_text().replace(lines[0][1:], lines[0][1:] + added)
        path.write_text(added)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    shutil.copytree(corpus.rooms, tmp_path / "rooms/hall", ignore=shutil.ignore_patterns("*.csv", "*.md"))

    command = [sys.executable, "-c", USE, corpus.speech, corpus.timelines]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    system = report["systems"]["quieter"]
    assert (list(system["buckets"]["codec"]), list(system["buckets"]["capture"])) == (["opus_nb"], ["both_far"])
    assert system["overall"]["si_sdr_loss_rate"]["n"] == 1
    assert system["gain_db"] == pytest.approx(-6, abs=0.1)
    assert report["build"]["sources"]["rooms"]["name"] == "Hall RIRs"


def test_an_unknown_codec_is_an_error():
    with pytest.raises(RightVoiceError, match=r"gsm: no codec has this name.*amr_nb"):
        transmit(np.zeros(16_000, dtype=np.float32), "gsm")


def test_every_extra_is_registered():
    assert set(EXTRAS) == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.walk(ast.parse(path.read_bytes())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names.most_common(1)[0][1] == 1, names.most_common(5)
