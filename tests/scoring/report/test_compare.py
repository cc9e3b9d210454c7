"""Verdicts, on invented scores and on speech."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import soundfile
from support.invented import false_findings, make_build, make_scores, without, without_buckets

from rightvoice.audio import SAMPLE_RATE
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.store.folders import save_scores
from rightvoice.scoring.store.records import Scores, Signature
from rightvoice.scoring.views.compare.text import describe
from rightvoice.scoring.views.compare.verdict import compare

BUCKETED = make_build(192, long=8, triples=6, quick=96)
BUILD = without_buckets(BUCKETED)
BASE = make_scores(BUILD, "base")
TIGHTER = make_scores(BUILD, "tighter", leaks=-2.0, seed=1)


def edited(scores, change):
    """`change(item, tallies)` gives an item's new tallies."""
    items = {
        key: msgspec.structs.replace(score, tallies=change(BUILD[key], dict(score.tallies)))
        for key, score in scores.items.items()
    }
    return Scores(scores.run, items)


@pytest.mark.parametrize(
    ("quality", "verdict"),
    [
        ({"leaks": -2.0}, "better"),
        ({"leaks": 0.0}, "worse"),
        ({"leaks": -2.0, "keeps": 0.0}, "mixed"),
        ({"leaks": -9.0, "keeps": -9.0}, "mixed"),
        ({}, "no clear difference"),
    ],
)
def test_verdicts(quality, verdict):
    found = compare(BUILD, BASE, make_scores(BUILD, "new", seed=1, **quality))
    assert found.verdict == verdict
    assert f"Verdict: {verdict}" in describe(found)
    assert max(map(len, describe(found).splitlines())) <= 80
    assert json.loads(json.dumps(found.as_json(), allow_nan=False))["verdict"] == verdict


def test_a_system_is_no_different_from_itself():
    found = compare(BUILD, BASE, BASE)
    assert found.verdict == "no clear difference"
    assert (found.overall["si_sdr"].value, found.overall["si_sdr"].p_value) == (0, 1)


@pytest.mark.parametrize("readers", [24, 140])
def test_noisy_copies_are_called_different_at_most_5_percent_of_the_time(readers):
    build = make_build(96, readers=readers)
    few_buckets = tuple(replace(item, buckets={"codec": item.buckets["codec"]}) for item in build)
    verdicts, buckets = false_findings(replace(build, items=few_buckets), 100)
    assert verdicts <= 0.05
    assert buckets <= 0.05


def test_a_clear_difference_under_the_margin_does_not_count():
    def raised(item, tallies):
        return tallies | ({"si_sdr": (tallies["si_sdr"][0] + 0.3, 1.0)} if "si_sdr" in tallies else {})

    new = edited(BASE, raised)
    assert compare(BUILD, BASE, new).verdict == "no clear difference"
    assert compare(BUILD, BASE, new, margins={"si_sdr": 0.2}).verdict == "better"
    assert compare(BUILD, new, BASE, margins={"si_sdr": 0.2}).verdict == "worse"
    assert compare(BUILD, new, BASE, margins={"si_sdr": None}).overall["si_sdr"].finding is None


def test_dropping_items_is_no_win():
    found = compare(BUILD, BASE, without(TIGHTER, ["clip0001", "clip0002"]))
    assert (found.verdict, found.shared.dropped_by_b) == ("mixed", ("clip0001", "clip0002"))
    assert found.items == len(BUILD) - 2
    assert compare(BUILD, BASE, without(BASE, ["clip0001"])).verdict == "worse"
    other_way = compare(BUILD, without(BASE, ["clip0001"]), BASE)
    assert other_way.verdict == "no clear difference"
    assert "clip0001" in other_way.warnings[0]


def test_a_missing_measurement_is_neither_zero_nor_a_win():
    def unmeasured(item, tallies):
        return {key: tally for key, tally in tallies.items() if key != "wrong_voice_rate" or item.index % 2}

    same = compare(BUILD, BASE, edited(BASE, unmeasured)).overall["wrong_voice_rate"]
    assert (same.value, same.n) == (0, 96)
    found = compare(BUILD, BASE, edited(TIGHTER, unmeasured))
    assert found.verdict == "no clear difference"
    assert "no measure of Wrong-voice words on 100 items" in found.reasons[-1]


def test_losing_the_targets_words_is_no_win_even_when_the_loss_is_unclear():
    def four_items_lost(item, tallies):
        own = BASE.items[item.id].tallies
        kept = {key: own[key] for key in ("target_word_recall", "target_lost_rate", "estoi") if key in own}
        if item.index < 4:
            kept["target_word_recall"] = (0.0, kept["target_word_recall"][1])
        return tallies | kept

    found = compare(BUILD, BASE, edited(TIGHTER, four_items_lost))
    assert found.overall["target_word_recall"].finding == "unclear"
    assert found.verdict == "no clear difference"
    assert "Target recall went from" in found.reasons[-1]
    assert "Verdict: no clear win. tighter is better than base in some ways" in describe(found)


def test_a_collapse_on_long_files_alone_is_worse():
    new = make_scores(BUILD, "new", leaks=lambda item: 1.5 if item.kind == "long" else -1.0, seed=1)
    found = compare(BUILD, BASE, new)
    assert found.verdict == "worse"
    assert "on long files" in found.reasons[0]


def test_a_bucket_that_goes_against_the_whole_is_named():
    new = make_scores(BUCKETED, "new", leaks=lambda item: 1.5 if item.buckets["codec"] == "opus" else -2.5, seed=1)
    found = compare(BUCKETED, make_scores(BUILD, "old", leaks=0.3), new)
    cell = found.buckets["codec"]["opus"]["wrong_voice_rate"]
    assert (found.overall["wrong_voice_rate"].finding, cell.finding) == ("better", "worse")
    assert cell.p_adjusted > 100 * cell.p_value
    assert "Codec, Opus: worse on" in describe(found)


def test_quick_pairs_with_full_on_the_shared_items_and_says_so():
    found = compare(BUILD, BASE, make_scores(BUILD, "new", leaks=-2.0, scope="quick", device="cuda"))
    assert (found.verdict, found.items, found.shared.scope) == ("better", 96 + 18, "quick")
    text = " ".join(describe(found).split())
    assert "114 items that both have in the quick subset" in text
    assert "on cpu for base and on cuda for new" in text


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        (Signature(BUILD.id, 1, "whisper-tiny", {}), "recogniser is whisper-base against whisper-tiny"),
        (Signature("other", 2, "whisper-base", {}), "build is 0123abcd against other; scorer is 1 against 2"),
        (Signature(BUILD.id, 1, "whisper-base", {"transcripts": "given"}), "transcripts is unset against given"),
        (Signature(BUILD.id, 1, "whisper-base", {"references": "text"}), "references is unset against text"),
    ],
)
def test_different_signatures_are_refused(signature, message):
    with pytest.raises(RightVoiceError, match=message):
        compare(BUILD, BASE, make_scores(BUILD, "new", signature=signature))


def test_scores_of_another_build_are_refused():
    with pytest.raises(RightVoiceError, match="scores are of build 0123abcd"):
        compare(replace(BUILD, id="other"), BASE, TIGHTER)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["base", "tighter"], 0, "Verdict: better"),
        (["tighter", "base"], 1, "Verdict: worse"),
        (["base", "gate"], 1, "Verdict: mixed"),
        (["base", "gate", "--allow-mixed"], 0, "Verdict: mixed"),
        (["tighter", "base", "--allow-mixed", "--json"], 1, '"verdict": "worse"'),
        (
            [
                "base",
                "gate",
                "--margin",
                "target_word_recall=90%",
                *("--margin", "target_lost_rate=off", "--margin", "estoi=off"),
            ],
            0,
            ": better",
        ),
        (["base", "nobody"], 2, "scored so far: base, gate, tighter"),
        (["base", "gate", "--margin", "si_sdr=5%"], 2, "KEY=VALUE"),
        (["base", "gate", "--margin", "si_sdr=nan"], 2, "positive"),
        (["base", "gate", "--margin", "wrong_voice_rate=2"], 2, "For 2%, give 0.02"),
        (["base", "gate", "--margin", "target_wer=1"], 2, "does not decide"),
    ],
)
def test_the_command(arguments, status, text, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rightvoice.dataset.build_folder.open_build", lambda _: BUILD)
    for scores in (BASE, TIGHTER, make_scores(BUILD, "gate", leaks=-2.0, keeps=0.0)):
        save_scores(tmp_path, scores)
    result = cli("compare", *arguments, "--scores", tmp_path)
    assert result.exit_code == status
    assert text in (result.stderr if status == 2 else result.stdout)


def test_the_partner_a_second_late_is_worse_than_the_oracle(speech_build, cli, tmp_path):
    for item in speech_build:
        late = np.pad(item.audio("partner"), (SAMPLE_RATE, 0))[:-SAMPLE_RATE]
        soundfile.write(tmp_path / f"{item.id}.wav", item.audio("target") + late, SAMPLE_RATE, subtype="FLOAT")
    where = ["--build", speech_build.root, "--scores", tmp_path / "scores"]
    for system in (["oracle"], ["late", "--outputs", tmp_path]):
        assert cli("score", "--system", *system, "--no-words", "--jobs", 1, *where).exit_code == 0
    result = cli("compare", "oracle", "late", "--json", *where)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["verdict"]) == (1, "worse")
    assert found["overall"]["partner_suppression_db"]["finding"] == "worse"
