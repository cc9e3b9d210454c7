"""The Python API, and the examples in its manual."""

import re
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rightvoice

MANUAL = Path(__file__).parents[2] / "docs" / "api.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, rightvoice; sys.exit(bool({'numpy', 'click', 'msgspec'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_exists_and_is_in_the_manual():
    for name in rightvoice.__all__:
        assert getattr(rightvoice, name)
        assert re.search(rf"`{name}[`(]", MANUAL.read_text())
    assert not hasattr(rightvoice, "score_system")


def test_the_manuals_examples_run(make_set, here):
    make_set(here / "rightvoice-set", 6, 3)
    names = {}
    for example in EXAMPLES[1:]:
        exec(example, names)
    # The example's model passes the mixture on.
    assert names["metrics"]["si_sdr_improvement"] == pytest.approx(0, abs=0.01)
    assert names["comparison"].verdict == "no clear difference"
    assert "pick" in names["report"].answer[0]
    assert len(names["items"]) == 12
    assert {"system", "metric", "value", "low", "high"} <= set(names["table"])


def test_arrays_a_function_and_a_folder_score_alike(hums, here):
    import soundfile

    arrays = {item.id: item.audio("target") + 0.1 * item.audio("partner") for item in hums}
    by_length = {len(array): array for array in arrays.values()}
    Path("out").mkdir()
    for name, array in arrays.items():
        soundfile.write(f"out/{name}.wav", array, rightvoice.SAMPLE_RATE, subtype="FLOAT")
    forms = {"arrays": arrays, "function": lambda mixture, _: by_length[len(mixture)], "folder": "out"}
    options = {"words": False, "scores_dir": "scores", "jobs": 1, "delay_samples": 0, "gain_db": 0}

    scores = [rightvoice.score(hums, name, outputs, **options) for name, outputs in forms.items()]

    frame = rightvoice.item_frame(hums, *scores).pivot(index="id", columns="system", values="si_sdr")
    alone = [rightvoice.score_item(item, arrays[item.id])["si_sdr"] for item in hums]
    for name in forms:
        np.testing.assert_allclose(frame[name], alone, atol=1e-3)
    np.testing.assert_allclose(alone, 20, atol=0.5)
    assert rightvoice.load_scores(hums, "arrays", scores_dir="scores").items == scores[0].items

    del arrays["item2"]
    with pytest.raises(rightvoice.RightVoiceError, match="no array for item2"):
        rightvoice.score(hums, "arrays", arrays, **options)


def test_a_tensor_in_a_training_step_is_scored(hums):
    torch = pytest.importorskip("torch", reason="needs torch")
    output = torch.from_numpy(hums[0].audio("target"))[None].requires_grad_().bfloat16()
    assert rightvoice.score_item(hums[0], output)["si_sdr"] > 40


def test_the_manuals_first_example_builds_runs_and_scores(corpus, here, monkeypatch):
    small = {**corpus._asdict(), "clips": 3, "words": False, "jobs": 1}
    monkeypatch.setattr(rightvoice, "build", partial(rightvoice.build, **small), raising=False)
    monkeypatch.setattr(rightvoice, "score", partial(rightvoice.score, words=False), raising=False)
    names = {"my_model": lambda mixture, sample: mixture / 2}
    exec(EXAMPLES[0], names)
    assert len(names["build"]) == names["result"].made == len(names["scores"].items) == 3
    assert names["scores"].run.gain_db == pytest.approx(-6, abs=0.1)


def test_run_resumes_an_object_and_refuses_one_that_changed(hums, here):
    def scaled_by(gain):
        return rightvoice.System(load=lambda: lambda mixture, sample: gain * mixture)

    assert rightvoice.run(hums, scaled_by(0.5), outputs="out", jobs=1).made == len(hums)
    assert rightvoice.run(hums, scaled_by(0.5), outputs="out", jobs=1).kept == len(hums)
    with pytest.raises(rightvoice.RightVoiceError, match="changed"):
        rightvoice.run(hums, scaled_by(0.25), outputs="out", jobs=1)


def test_run_takes_a_name_and_reports_failures(hums, here):
    Path("picky.py").write_text("def extract(mixture, sample, reason): raise ValueError(reason)")
    result = rightvoice.run(hums, "picky:extract", outputs="out", settings={"reason": "no"}, jobs=1)
    assert set(result.failures) == {item.id for item in hums}
    assert all("ValueError: no" in reason for reason in result.failures.values())


@pytest.mark.parametrize(
    ("system", "keywords", "cause"),
    [
        (None, {}, "none is given"),
        (3, {}, "one name"),
        ("pitch-gate", {"rate": 0}, "rate"),
        (partial(print, threading.Lock()), {}, "another process"),
    ],
)
def test_run_refuses_what_it_cannot_run(hums, here, system, keywords, cause):
    with pytest.raises(rightvoice.RightVoiceError, match=cause):
        rightvoice.run(hums, system, outputs="out", **keywords)
