"""Which files `report` replaces, which scores it refuses, and which controls it scores."""

import json
import shutil

import pytest
import soundfile

import rightvoice
from rightvoice.scoring.store.folders import list_systems, load_scores


@pytest.fixture(scope="module")
def reported(scored_set, cli, tmp_path_factory):
    root = tmp_path_factory.mktemp("reported") / "set"
    shutil.copytree(scored_set, root)
    assert cli("report", "--build", root, "--summary", "--jobs", 1).exit_code == 0
    return root


@pytest.fixture
def root(reported, tmp_path):
    return shutil.copytree(reported, tmp_path / "set")


@pytest.fixture
def report(root, cli):
    return lambda *flags: cli("report", "--build", root, "--jobs", 1, *flags)


def contents(root):
    return {path: path.read_bytes() for path in (*root.glob("*.*"), *root.glob("_figures/*")) if path.is_file()}


@pytest.mark.parametrize("recorded", [True, False], ids=["this release", "an earlier one, which kept no record"])
def test_a_users_file_is_never_replaced_and_ours_always_are(root, report, recorded):
    if not recorded:
        for records in list(root.glob("**/.rightvoice")):
            shutil.rmtree(records)
    ours = (root / "report.tex").read_text()
    (root / "report.tex").write_text(r"\documentclass{article} My paper, which cites rightvoice|build:0.")
    (root / "_figures" / "mine.svg").write_text("<svg/>")
    before = contents(root)
    result = report("--system", "wordy")
    assert (result.exit_code, contents(root)) == (2, before)
    assert "report.tex" in result.stderr

    (root / "report.tex").write_text(ours)
    assert report("--metric", "si_sdr").exit_code == 0
    assert (root / "report.tex").read_text() != ours
    assert not (root / "_figures" / "selectivity_db.svg").exists() and (root / "_figures" / "mine.svg").exists()


def test_an_old_summary_is_rewritten_and_a_users_is_left(root, report):
    assert "&lt;script&gt;" in (root / "summary.html").read_text()
    report("--system", "wordy")
    assert "&lt;script&gt;" not in (root / "summary.html").read_text()
    (root / "summary.html").write_text("Mine.")
    assert (report().exit_code, report("--summary").exit_code, (root / "summary.html").read_text()) == (0, 2, "Mine.")


def test_scores_of_audio_that_has_changed_pass_no_gate(root, report, cli):
    gate = ("--system", "wordy", "--require", "selectivity_db>=10")
    assert report(*gate).exit_code == 0
    samples, rate = soundfile.read(root / "items" / "item3" / "partner.wav")
    soundfile.write(root / "items" / "item3" / "partner.wav", samples / 2, rate)
    for result in (report(*gate), cli("compare", "wordy", "wordy", "--build", root)):
        assert result.exit_code == 2
        assert "not what it was scored on" in result.stderr
    document = json.loads(report("--json").stdout)
    assert list(document["systems"]) == ["oracle", "mixture", "silence"]
    assert any(warning.startswith("wordy is left out") for warning in document["warnings"])


def test_scores_of_other_mixtures_pass_no_gate(root, report):
    shutil.copy(root / "items" / "item2" / "mixture.wav", root / "items" / "item3" / "mixture.wav")
    assert report("--system", "wordy", "--require", "selectivity_db>=10").exit_code == 2


def test_pick_exits_with_1_only_if_nothing_meets_the_requirements(report):
    result = report("--pick", "selectivity_db", "--require", "selectivity_db>=30", "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["pick"], document["pick_is_clear"]) == (0, "wordy", True)
    assert [one["met"] for one in document["requirements"]] == [True, False]
    result = report("--pick", "selectivity_db", "--require", "si_sdr>=49")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "No pick: no system meets si_sdr>=49.")
    assert "neither more nor less" in report("--pick", "target_level_db").stderr


def test_controls_get_turn_taking_when_a_system_has_it(root, scored_set, report, cli):
    flags = ("--system", "wordy", "--outputs", scored_set.parent / "wordy", "--no-words", "--vad", "min_silence_s=0.3")
    assert cli("score", "--build", root, *flags, "--jobs", 1).exit_code == 0
    assert report("--json").exit_code == 0
    assert len({load_scores(root / "scores", name).run.signature.vad for name in ("wordy", "mixture", "oracle")}) == 1


def test_the_api_holds_systems_against_a_mixture_that_it_was_not_given(own_set):
    report = rightvoice.report(own_set, rightvoice.load_scores(own_set, "wordy"))
    assert (list(report.systems), report.systems["wordy"].against_nothing) == (["wordy"], "better")
    assert "mixture" not in list_systems(own_set.root / "scores")
