"""`rightvoice run --sweep`."""

from pathlib import Path

import numpy as np
import pytest

import rightvoice
from rightvoice.audio import read_audio
from rightvoice.system_info import SweepPoint

# The partner has the second half of each item.
FLOORED = """
def extract(mixture, sample, floor_db, gain):
    mixture[len(mixture) // 2 :] *= 10 ** (-float(floor_db) / 20)
    return mixture * float(gain)
"""
SCORING = ("--no-words", "--scores", "scores")


def test_each_value_is_run_scored_and_known_as_a_point_and_a_wider_sweep_resumes(run, hums):
    Path("model.py").write_text(FLOORED)
    system = ("model:extract", "--name", "gate", "--set", "gain=0.5", *SCORING)
    assert run(*system, "--sweep", "floor_db=6").exit_code == 0

    result = run(*system, "--sweep", "floor_db=6, 15,6")

    assert result.exit_code == 0
    assert "gate-floor_db-6: 0 outputs made, 5 kept" in result.stdout
    assert "gate-floor_db-15: 5 outputs made" in result.stdout
    assert sorted(path.name for path in Path("out").iterdir()) == ["floor_db-15", "floor_db-6"]
    for value in (6, 15):
        scores = rightvoice.load_scores(hums, f"gate-floor_db-{value}", scores_dir="scores")
        assert scores.run.info.sweep == SweepPoint(system="gate", key="floor_db", value=str(value))
        assert rightvoice.item_frame(hums, scores)["si_sdr_improvement"].mean() == pytest.approx(value, abs=0.5)


def test_a_commands_values_stay_one_argument_and_inside_the_folder_and_one_failure_stops_no_other(run, hums):
    Path("tool.sh").write_text('test "$3" = "--model=../a b; c" && cp "$1" "$2"')
    command = "sh tool.sh {mixture} {output} --model={model}"

    result = run("--command", command, "--sweep", "model=broken,../a b; c", "--shard", "1/1")

    assert result.exit_code == 1
    (output,) = Path("out").glob("*/item0.wav")
    assert output.parent.name.startswith("model-a-b-c")
    assert np.array_equal(read_audio(output), hums[0].audio("mixture"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--sweep", "gain"), "not KEY=V1,V2"),
        (("--sweep", "gain=1,,2"), "not KEY=V1,V2"),
        (("--sweep", "gain=1,2", "--set", "gain=3"), "--set gives gain too"),
        (("--sweep", "gain=1,2", "--sweep", "floor=1,2"), "more than once"),
        (("--sweep", "gain=1,2"), "gain: pitch-gate has no such setting"),
    ],
)
def test_a_wrong_sweep_is_explained_before_any_output(run, arguments, message):
    result = run("pitch-gate", *arguments)
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert message in result.stderr
