"""Planted outputs on speech get the verdicts and the picks that they deserve."""

import json

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from support import planted_changes, planted_systems, verdicts

import rightvoice
from rightvoice.audio import FRAME, SAMPLE_RATE, active_frames, frame_power
from rightvoice.dataset.build_folder import open_build
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_recogniser
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.figures import trade_offs

EXCERPT_S = 8
EXCERPTS = 16


@pytest.fixture(scope="module")
def excerpts(speech_build, tmp_path_factory):
    """From each clip, the stretch in which both voices talk most: as many items as clips, for a quarter of the cost."""
    root, frames, ids = tmp_path_factory.mktemp("excerpts"), EXCERPT_S * SAMPLE_RATE // FRAME, []
    for item in (item for item in speech_build if item.kind == "clip" and not item.target_absent):
        talking = [active_frames(frame_power(item.audio(stem))) for stem in ("target", "partner")]
        both = np.minimum(*(np.convolve(one, np.ones(frames), "valid") for one in talking))
        if both.max() >= frames / 5 and len(ids) < EXCERPTS:
            (root / "items" / item.id).mkdir(parents=True)
            for stem in item.stems:
                samples = item.audio(stem)[0 if stem == "sample" else both.argmax() * FRAME :][: frames * FRAME]
                soundfile.write(root / "items" / item.id / f"{stem}.wav", samples, SAMPLE_RATE)
            ids.append(item.id)
    assert len(ids) == EXCERPTS
    (root / "manifest.jsonl").write_text("".join(json.dumps({"id": one}) + "\n" for one in ids))
    return open_build(root)


@pytest.fixture(scope="module")
def bench(excerpts):
    return verdicts.Bench(excerpts, excerpts.root / "scores")


@pytest.mark.parametrize("case", verdicts.TABLE, ids=lambda case: " ".join([case[0].__name__, *map(str, case[1:])]))
def test_the_table(bench, case):
    row = case[0](bench, *case[1:])
    assert row.holds, row


SEEDS = [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 40))]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_chain_of_harmless_changes_makes_an_output_worse(bench, seed):
    row = verdicts.harmless_chain(bench, seed)
    assert row.holds, row


@pytest.mark.parametrize("seed", SEEDS)
def test_no_chain_of_harmful_changes_makes_an_output_better(bench, seed):
    row = verdicts.harmful_chain(bench, seed)
    assert row.holds, row


def test_a_leak_that_a_filter_takes_across_its_threshold_wins_nothing(bench):
    dull = bench.scores("dull", planted_changes.chain(bench.masking(20), planted_changes.low_passed(2500)))
    assert bench.verdict(bench.mask(20), dull) not in ("better", "mixed")


def test_noise_under_the_targets_speech_and_outside_its_band_is_not_picked(bench):
    def whistle(item, samples):
        power = frame_power(item.audio("target"))
        level = np.repeat(np.sqrt(np.convolve(power, np.hanning(9) / 4, "same")), FRAME)
        return samples + level * np.sin(2 * np.pi * 6000 * np.arange(len(samples)) / SAMPLE_RATE)

    row = verdicts.trick(bench, "whistle", planted_changes.chain(bench.masking(20), whistle))
    assert row.holds, row


def with_words(scores, leaked):
    """As a recogniser would hear an output that keeps the target's words, and this share of the other voices'."""
    words = {"target_word_recall": (18.0, 20.0), "wrong_voice_rate": (20 * leaked, 20.0)}
    words["target_wer"] = (2 + 20 * leaked, 20.0)
    items = {key: replace(item, tallies=item.tallies | words) for key, item in scores.items.items()}
    return Scores(replace(scores.run, signature=replace(scores.run.signature, recogniser="invented")), items)


def test_fewer_word_errors_do_not_get_the_gate_picked(bench):
    gate, mask = with_words(bench.scores("gate", planted_changes.gate), 0.1), with_words(bench.mask(10), 0.7)
    report = bench.report(gate, mask)
    assert bench.compare(mask, gate).verdict == "mixed"
    assert (report.pick, report.groups[0].systems) == (None, ("mask 10", "gate"))


@pytest.mark.slow
def test_the_tricks_and_the_floors_with_a_real_recogniser(excerpts, tmp_path):
    try:
        bench = verdicts.Bench(excerpts, tmp_path, words=True, recogniser=load_recogniser("base", device="cpu"))
    except RecogniserUnavailable as error:
        pytest.skip(str(error))
    rows = [verdicts.floors(bench), *(verdicts.trick(bench, name) for name in planted_changes.TRICKS)]
    assert [row for row in rows if not row.holds] == []


@pytest.fixture(scope="module")
def swept(excerpts, cli, tmp_path_factory):
    """The flags with which `report` reads a sweep of mask floors that `run` made."""
    folder = tmp_path_factory.mktemp("sweep")
    where = ("--build", excerpts.root, "--scores", folder)
    system = (f"{planted_systems.__file__}:floored_mask", "--name", "mask", "--set", f"build={excerpts.root}")
    sweep = ("--sweep", "floor_db=15,6,20,10", "--outputs", folder / "out", "--no-words", "--jobs", 1)
    assert cli("run", *system, *sweep, *where).exit_code == 0
    return where


def test_a_sweep_of_mask_floors_is_a_curve_on_which_each_step_removes_more_and_loses_more(excerpts, swept):
    names = [f"mask-floor_db-{floor_db}" for floor_db in planted_systems.MUTED_SHARES]
    scores = [rightvoice.load_scores(excerpts, name, scores_dir=swept[-1]) for name in reversed(names)]
    [plot] = trade_offs(rightvoice.report(excerpts, *scores))
    [line] = plot.sweeps
    assert [point.system.name for point in line] == names
    assert (np.diff([point.place for point in line], axis=0) > 0.1).all()
    assert plot.best_corner == "Upper left"


@pytest.mark.parametrize(("budget", "floor_db"), [("5%", 6), ("15%", 10), ("25%", 15)])
def test_the_deepest_floor_within_each_budget_is_picked(cli, swept, budget, floor_db):
    goal = ("--pick", "selectivity_db", "--require", f"target_lost_rate<={budget}", "--on-value")
    result = cli("report", *swept, *goal, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["pick"], report["pick_is_clear"]) == (0, f"mask-floor_db-{floor_db}", True)
