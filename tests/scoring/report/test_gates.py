"""What a CI job leans on: collapsed items, the two references, `compare --no-worse` and `report --require`."""

import json

import msgspec
import numpy as np
import pytest
from support.invented import (
    confused,
    false_findings,
    make_build,
    make_controls,
    make_scores,
    shifted,
    without,
    without_buckets,
)

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.catalogue import DEFAULT_MARGINS
from rightvoice.scoring.store.folders import save_scores
from rightvoice.scoring.store.records import Scores, Signature
from rightvoice.scoring.views.compare.text import describe
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.listen.choice import worst_items

# As many clips with the target present as the quick subset has.
BUILD = without_buckets(make_build(188, triples=32, readers=100))
BASE = make_scores(BUILD, "base", leaks=-2.0)
NINE = [f"clip{index:04}" for index in range(2, 188, 22) if index % 12 != 11]


def said(comparison, **options):
    text = describe(comparison, **options)
    assert max(map(len, text.splitlines())) <= 80
    return " ".join(text.split())


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs a command on BUILD, with these scores stored."""
    monkeypatch.setattr("rightvoice.dataset.build_folder.open_build", lambda _: BUILD)

    def command(scores, *arguments):
        for name, one in scores.items():
            save_scores(tmp_path, Scores(msgspec.structs.replace(one.run, system=name), one.items))
        return cli(*arguments, "--scores", tmp_path)

    return command


def test_the_wrong_speaker_on_9_of_173_clips_exits_1_and_lists_them(run):
    new = confused(make_scores(BUILD, "new", leaks=-2.0, seed=1), NINE)
    found = compare(BUILD, BASE, new)
    assert (len(NINE), found.collapses.n, found.collapses.finding) == (9, 173, "worse")
    assert [(one.id, one.metric) for one in found.collapses.collapsed] == [(one, "confusion_rate") for one in NINE]
    result = run({"base": BASE, "new": new}, "compare", "base", "new")
    assert result.exit_code == 1
    assert f"Wrong speaker: {', '.join(NINE)}." in " ".join(result.stdout.split())
    assert compare(BUILD, new, BASE).verdict == "better"
    assert {item.id for item in worst_items(BUILD, new, 9)} == set(NINE)


def test_collapses_that_may_be_chance_are_listed_but_decide_nothing():
    few = compare(BUILD, BASE, confused(BASE, NINE[:3]))
    assert (few.verdict, few.collapses.finding, few.no_worse.shown) == ("no clear difference", None, False)
    assert f"That may be chance. - Wrong speaker: {', '.join(NINE[:3])}." in said(few)
    traded = compare(BUILD, confused(BASE, NINE[:4]), confused(BASE, NINE[4:]))
    assert (traded.verdict, traded.collapses.finding) == ("no clear difference", "unclear")


@pytest.mark.parametrize("margin", [None, 0.1])
def test_collapses_have_a_margin(margin):
    assert compare(BUILD, BASE, confused(BASE, NINE), margins={"collapse_rate": margin}).collapses.finding != "worse"


@pytest.mark.parametrize(
    ("change", "metric"),
    [
        ({"muted_rate": 1}, "muted_rate"),
        ({"si_sdr": -30, "estoi": -0.15}, "si_sdr"),
        ({"si_sdr": -30}, None),
        ({"estoi": -0.6}, "estoi"),
        ({"selectivity_db": -45}, "selectivity_db"),
        ({"selectivity_db": -10}, None),
    ],
)
def test_a_collapse_is_a_fall_to_where_the_item_no_longer_works(change, metric):
    found = compare(BUILD, BASE, shifted(BASE, NINE[:1], **change))
    assert [one.metric for one in found.collapses.collapsed] == [metric] * bool(metric)


def test_copies_that_each_confuse_their_own_clips_are_called_different_at_most_5_percent_of_the_time():
    assert false_findings(BUILD, 100, confusion=0.05)[0] <= 0.05


@pytest.mark.parametrize(
    ("captured", "early", "verdict"),
    [
        (-20, 3, "no clear difference"),
        (-3, 0.1, "no clear difference"),
        (3, -3, "no clear difference"),
        (-3, -3, "worse"),
        (3, 3, "better"),
    ],
)
def test_si_sdr_decides_only_where_both_references_agree(captured, early, verdict):
    items = {
        key: msgspec.structs.replace(item, tallies=item.tallies | {"si_sdr_early": item.tallies["si_sdr"]})
        for key, item in BASE.items.items()
        if "si_sdr" in item.tallies
    }
    old = Scores(BASE.run, BASE.items | items)
    found = compare(
        BUILD, old, shifted(old, si_sdr=captured, si_sdr_early=early, selectivity_db=np.sign(captured) * 0.7)
    )
    assert found.verdict == verdict
    assert "against the early target" in said(found)
    assert ("removes reverberation: SI-SDR." in said(found)) == (verdict == "no clear difference")
    assert found.overall["si_sdr_median"].value == pytest.approx(captured)


def test_it_says_why_a_difference_is_unclear():
    noise = np.random.default_rng(0).normal(scale=8, size=len(BUILD))
    new = shifted(BASE, si_sdr=0.2)
    for item in BUILD.items[:188]:
        new = shifted(new, [item.id], partner_suppression_db=1.1 + float(noise[item.index] - noise[:188].mean()) * 2)
    found = compare(BUILD, BASE, new)
    cells = [found.overall[key] for key in ("si_sdr", "partner_suppression_db", "wrong_voice_rate")]
    assert [cell.why_unclear for cell in cells] == ["under_margin", "chance", "equal"]
    assert {cell.finding for cell in cells} == {"unclear"}
    assert "smaller than its margin: SI-SDR." in said(found)
    assert "may be chance: Suppression of other voices." in said(found)


def test_equal_is_called_equal():
    text = said(compare(BUILD, BASE, BASE))
    assert "The two are equal" in text
    assert "unclear" not in text


def test_no_worse_passes_only_what_is_shown(run):
    scores = {"base": BASE, "near": shifted(BASE, si_sdr=-0.1), "down": shifted(BASE, si_sdr=-0.6, selectivity_db=-0.6)}
    assert run(scores, "compare", "base", "base", "--no-worse").exit_code == 0
    assert run({}, "compare", "base", "near").exit_code == 0
    result = run({}, "compare", "base", "near", "--no-worse")
    text = " ".join(result.stdout.split())
    assert result.exit_code == 1
    assert "Swap triples passed: too few items (32) to show it" in text
    flags = text.split("what these can show: ")[1].split()
    assert "si_sdr" not in " ".join(flags)
    assert run({}, "compare", "base", "near", "--no-worse", *flags).exit_code == 0
    result = run({}, "compare", "base", "down", "--no-worse", "--json", *flags)
    assert (result.exit_code, json.loads(result.stdout)["no_worse"]["shown"]) == (1, False)
    assert run({}, "compare", "base", "near", "--no-worse", "--allow-mixed").exit_code == 2


def test_no_worse_is_not_shown_by_missing_items_or_a_handful():
    assert not compare(BUILD, BASE, without(BASE, ["clip0001"])).no_worse.shown
    small = make_build(4)
    found = compare(small, make_scores(small, "a"), make_scores(small, "b"))
    assert "No worse: not shown. - Too few items" in said(found, no_worse=True)


def test_long_files_are_held_to_their_values():
    build = make_build(400, long=6)
    old = make_scores(build, "old")
    long_ids = [item.id for item in build if item.kind == "long"]
    margins = {"absent_silent_rate": None, "si_sdr": 0.5}
    assert compare(build, old, shifted(old, long_ids[:1], si_sdr=-2), margins=margins).no_worse.shown
    found = compare(build, old, shifted(old, long_ids[:1], si_sdr=-4), margins=margins)
    assert found.no_worse.reasons == ("SI-SDR on long files is worse by 0.7 dB, and the margin is 0.5 dB.",)


def test_scores_of_two_scorers_are_refused_with_the_command_that_mends_it():
    new = make_scores(BUILD, "new", signature=Signature(BUILD.id, 2, "whisper-base", {}))
    for pair in ((BASE, new), (new, BASE)):
        with pytest.raises(RightVoiceError, match="--system base --outputs DIR` again"):
            compare(BUILD, *pair)


def test_a_warning_of_both_is_given_once():
    a, b = (make_scores(BUILD, name, warnings=("It hums.", "It hums.")) for name in "ab")
    assert compare(BUILD, a, b).warnings == ("a, b: It hums.",)


@pytest.fixture
def report(run, monkeypatch):
    """Writing the pages is tested elsewhere."""
    monkeypatch.setattr("rightvoice.scoring.views.report.page.write_report", lambda *_, **__: "report.html")
    scores = {one.run.system: one for one in make_controls(BUILD)} | {"base": BASE}
    scores |= {"gaps": without(BASE, ["clip0001"]), "bare": make_scores(BUILD, "bare", recogniser=None)}
    return lambda *arguments: run(scores, "report", *arguments)


def test_require_judges_the_bad_end_or_the_value(report):
    cells = json.loads(report("--system", "base", "--json").stdout)["systems"]["base"]["overall"]
    high, low = cells["selectivity_db"], cells["wrong_voice_rate"]
    for sure, doubtful, wrong in (
        [f"selectivity_db>={bound:.4f}" for bound in (high["low"] - 0.01, high["value"] - 0.01, high["value"] + 0.01)],
        [f"wrong_voice_rate < {100 * bound:.4f}%" for bound in (low["high"] + 1e-4, low["value"] + 1e-4, 0)],
    ):
        flags = ["--system", "base", "--require", sure]
        assert report(*flags).exit_code == 0
        result = report(*flags, "--require", doubtful)
        assert result.exit_code == 1
        assert "Requirements: 1 of 2 met." in result.stdout
        assert report(*flags, "--require", doubtful, "--on-value").exit_code == 0
        assert report(*flags, "--require", wrong, "--on-value").exit_code == 1


def test_each_system_named_is_printed_and_judged_and_a_partial_one_fails(report):
    result = report("--system", "base", "--system", "gaps", "--require", "si_sdr>0dB", "--json")
    document = json.loads(result.stdout)
    assert result.exit_code == 1
    assert list(document["systems"]) == ["base", "gaps", "oracle", "mixture", "silence"]
    assert [(one["system"], one["met"]) for one in document["requirements"]] == [("base", True), ("gaps", False)]


@pytest.mark.parametrize(
    ("system", "requirement", "message"),
    [
        (None, "si_sdr>=1", "Add --system NAME"),
        ("bass", "si_sdr>=1", "scored so far"),
        ("base", "selectivity>=15", "Use one of selectivity_db"),
        ("base", "selectivity_db", "with the quotes"),
        ("base", "si_sdr>=nan", "and a number"),
        ("base", "si_sdr>=5%", "si_sdr is not in %"),
        ("base", "confusion_rate<=2", "write 'confusion_rate<=2%'"),
        ("base", "confusion_rate<=1", "write 'confusion_rate<=1%'"),
        ("base", "target_wer<=20", "write 'target_wer<=20%'"),
        ("base", "swap_pass_rate>=150%", "cannot be 150.0%"),
        ("base", "stoi>=0.8", "--with stoi"),
        ("bare", "target_wer<=20%", "without --no-words"),
    ],
)
def test_a_mistaken_requirement_is_an_error_and_no_verdict(system, requirement, message, report):
    result = report(*["--system", system] * bool(system), "--require", requirement)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_few_turns_do_not_close_a_gate_that_did_not_ask_for_them():
    def missing(name, every):
        scores = make_scores(BUILD, name)
        for number, item in enumerate(list(scores.items.values())[:20]):
            item.tallies["missed_turn_rate"] = (float(number % every == 0), 1.0)
        return scores

    wide = {key: 0.9 if margin < 0.1 else 100 for key, margin in DEFAULT_MARGINS.items() if key != "missed_turn_rate"}
    a, b = missing("a", 20), missing("b", 10)
    assert compare(BUILD, a, b, margins=wide).no_worse.shown
    assert not compare(BUILD, a, b, margins=wide | {"missed_turn_rate": 0.02}).no_worse.shown
    assert not compare(BUILD, a, missing("b", 1), margins=wide).no_worse.shown
