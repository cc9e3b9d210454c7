"""Functions, `System`s and torch modules given to the Python API as objects."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soxr

import rightvoice
from rightvoice.systems.objects import fingerprint

SCORING = {"words": False, "scores_dir": "scores", "jobs": 1, "delay_samples": 0, "gain_db": 0}

# As a notebook runs it: in __main__, from a file named after the process, at whatever line.
CELL = """
import helpers, torch
MODES = {"soft", "hard", "none", "other"}
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filter, self.drop = torch.nn.Conv1d(1, 1, 3, padding=1), torch.nn.Dropout()
    def forward(self, mixture, sample):
        return helpers.scale(self.drop(self.filter(mixture[:, None]))) if "soft" in MODES else mixture
torch.manual_seed(0)
net = Net()
"""
NOTEBOOK = f"""
import os, sys, rightvoice
exec(compile("\\n" * int(sys.argv[2]) + {CELL!r}, f"cell{{os.getpid()}}.py", "exec"))
result = rightvoice.run(rightvoice.open_build(sys.argv[1]), net, outputs="out", jobs=1)
print(result.made, result.kept, result.failures)
"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs torch")


def test_a_notebooks_model_resumes_in_a_new_process(torch, hums, here):
    Path("helpers.py").write_text("def scale(audio): return audio / 2")

    def session(number):
        command = [sys.executable, "-c", NOTEBOOK, hums.root, str(number)]
        environment = os.environ | {"PYTHONHASHSEED": str(number)}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    assert session(1) == "5 0 {}"
    first = Path("out/item3.wav").read_bytes()
    Path("out/item3.wav").unlink()
    assert session(2) == "1 4 {}"
    assert Path("out/item3.wav").read_bytes() == first


def test_a_fingerprint_follows_code_data_and_the_users_modules(here, monkeypatch):
    Path("own_helpers.py").write_text("def scale(audio): return audio / 2")
    monkeypatch.syspath_prepend(here)

    def made(body="own_helpers.scale(x) * GAINS[0] + 1", gains="[1, 2]", default=1):
        names = {"__name__": "__main__"}
        exec(f"import numpy, own_helpers\nGAINS = numpy.array({gains})\ndef f(x, k={default}): return {body}", names)
        return fingerprint(names["f"])

    others = [made(gains="[1, 3]"), made(default=2)]
    others += [made(f"own_helpers.scale(x) * GAINS[0] {end}") for end in ("+ 2", "- 1", "+ k")]
    first = made()
    assert made() == first
    Path("own_helpers.py").write_text("def scale(audio): return audio / 3")
    assert len({first, made(), *others}) == 7
    del sys.modules["own_helpers"]


def test_a_fingerprint_follows_a_modules_weights(torch):
    nets = [torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)).bfloat16() for _ in range(2)]
    assert fingerprint(nets[0]) != fingerprint(nets[1])
    nets[1].load_state_dict(nets[0].state_dict())
    assert fingerprint(nets[0]) == fingerprint(nets[1])
    nets[1][1].running_mean[2] = 1
    assert fingerprint(nets[0]) != fingerprint(nets[1])


def test_a_module_is_evaluated_on_what_it_takes_and_left_as_it_was(torch, hums):
    class OfTensors(torch.nn.Dropout):
        def forward(self, mixture, sample):
            assert (mixture.size(0), sample.shape, torch.is_grad_enabled()) == (1, (1, 16_000), False)
            return super().forward(mixture)

    class OfArrays(torch.nn.Dropout):
        def forward(self, mixture):
            return super().forward(torch.from_numpy(mixture))

    expected = rightvoice.score_item(hums[0], hums[0].audio("mixture"))
    for net in (OfTensors(), OfArrays()):
        assert rightvoice.score_item(hums[0], net) == expected
        assert net.training
    assert rightvoice.score_item(hums[0], rightvoice.System(load=OfTensors)) == expected


def test_tensors_that_need_grad_may_be_inside_a_list(torch, hums):
    target = hums[0].audio("target")
    tensor = torch.from_numpy(target).requires_grad_()
    for output in ([tensor], [[tensor]], ([tensor], 16_000), (tensor, 16_000)):
        assert rightvoice.score_item(hums[0], output) == rightvoice.score_item(hums[0], target)


def first_half(mixture):
    return mixture * np.where(np.arange(len(mixture)) < len(mixture) // 2, 1, 0.1)


@pytest.mark.parametrize(
    ("system", "uses_sample"),
    [
        (first_half, False),
        (lambda mixture, sample: (soxr.resample(first_half(mixture), 16_000, 24_000), 24_000), True),
        (rightvoice.System(load=lambda: first_half, uses_sample=False, sample_rate=8000), False),
    ],
)
def test_score_and_score_item_take_what_run_takes(hums, here, system, uses_sample):
    ran = rightvoice.score(hums, "ran", rightvoice.run(hums, system, outputs="out", jobs=1).outputs, **SCORING)
    direct = rightvoice.score(hums, "direct", system, **SCORING)

    for item in hums:
        assert direct.items[item.id].tallies == ran.items[item.id].tallies
        alone = rightvoice.score_item(item, system)["si_sdr"]
        assert alone == pytest.approx(ran.items[item.id].tallies["si_sdr"][0], abs=1e-3) == pytest.approx(20, abs=0.5)
    assert (direct.run.info is None or direct.run.info.uses_sample) is ran.run.info.uses_sample is uses_sample


def test_a_mapping_may_give_rates(hums, here):
    outputs = {item.id: (soxr.resample(first_half(item.audio("mixture")), 16_000, 48_000), 48_000) for item in hums}
    frame = rightvoice.item_frame(hums, rightvoice.score(hums, "mine", outputs, **SCORING))
    np.testing.assert_allclose(frame["si_sdr"], 20, atol=0.5)


@pytest.mark.parametrize(
    "given",
    [
        3,
        [1, 2],
        dict,
        lambda: None,
        lambda a, b, c: a,
        lambda mixture: None,
        lambda mixture: {"audio": mixture},
        lambda mixture: (mixture, 0),
        lambda mixture: (mixture, float("nan")),
        lambda mixture: (mixture, "16000"),
        lambda mixture: (mixture, 8000),
        rightvoice.System(load=lambda: 3),
        rightvoice.System(load=lambda: first_half),
        rightvoice.System(load=lambda checkpoint: first_half),
    ],
)
def test_anything_else_is_refused_in_our_words(hums, here, given):
    with pytest.raises(rightvoice.RightVoiceError):
        rightvoice.score_item(hums[0], given)
    for outputs in (given, {item.id: given for item in hums}):
        with pytest.raises(rightvoice.RightVoiceError):
            rightvoice.score(hums, "mine", outputs, **SCORING)
