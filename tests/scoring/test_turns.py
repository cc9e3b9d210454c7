"""The turn-taking metrics move by what is planted, and scores with and without them work together."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support import labelled, planted, planted_turns
from support.planted_changes import other_voice

import rightvoice
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics import turns
from rightvoice.scoring.metrics.catalogue import DEFAULT_MARGINS, TURN_KEYS
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns import causes_in
from rightvoice.scoring.metrics.vad import VadSettings, vad_settings
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.pipeline.score import score_system, score_systems
from rightvoice.util.jobs import Workers

OUTPUTS = {
    "clean": planted.oracle,
    "onsets leak": planted_turns.with_partner_onsets,
    "onsets muted": planted_turns.with_onsets_muted,
    "talks on": planted_turns.with_partner_talking_on,
    "nothing": lambda item: 0 * item.audio("mixture"),
    "untouched": planted.mixture,
    "late and quiet": lambda item: planted.late(planted_turns.with_partner_onsets(item), 480) / 100,
}


def clips(build, count, wanted=lambda item: True):
    chosen = [item for item in build if item.kind == "clip" and not item.target_absent and wanted(item)]
    return replace(build, items=tuple(chosen[:count]))


@pytest.fixture(scope="module")
def build(speech_build):
    """Buckets decide nothing here, and would take most of a report's time."""
    chosen = clips(speech_build, 10)
    return replace(chosen, items=tuple(replace(item, buckets={}) for item in chosen))


@pytest.fixture(scope="module")
def scored(build, tmp_path_factory):
    common = {"words": False, "scores_dir": tmp_path_factory.mktemp("turns"), "jobs": 1}

    @cache
    def score(name, with_metrics=("turns",), vad=None):
        arrays = {item.id: OUTPUTS[name](item) for item in build}
        return rightvoice.score(build, name, arrays, with_metrics=with_metrics, vad=vad, **common)

    return score


@pytest.fixture(scope="module")
def values(build, scored):
    return lambda name: {
        key: cell.value for key, cell in rightvoice.report(build, scored(name)).systems[name].overall.items()
    }


def barge_ins(scores):
    return sum(item.tallies.get("false_barge_ins_per_min", (0, 0))[0] for item in scores.items.values())


def test_the_oracle_takes_its_turns(values):
    clean = values("clean")
    assert clean["false_barge_ins_per_min"] == clean["missed_turn_rate"] == clean["late_turn_end_rate"] == 0
    assert clean["turn_end_delay_p90_ms"] == 0 and 30 < clean["onset_delay_ms"] < 200


def test_each_leaked_onset_is_about_one_barge_in_and_is_worse(build, scored):
    count = sum(map(planted_turns.partner_starts_in_silence, build))
    assert count >= 10 and barge_ins(scored("onsets leak")) == pytest.approx(count, rel=0.3)
    assert rightvoice.compare(build, scored("clean"), scored("onsets leak")).verdict == "worse"
    others_off = dict.fromkeys(DEFAULT_MARGINS.keys() - {"false_barge_ins_per_min"})
    found = rightvoice.compare(build, scored("clean"), scored("onsets leak"), margins=others_off)
    assert found.verdict == found.overall["false_barge_ins_per_min"].finding == "worse"


def test_muted_onsets_are_late(values):
    clean, muted = values("clean"), values("onsets muted")
    assert muted["onset_delay_ms"] - clean["onset_delay_ms"] == pytest.approx(300, abs=100)
    assert muted["false_barge_ins_per_min"] == 0


def test_turns_shorter_than_the_muting_are_missed(build):
    """One turn of 1.5 s, and then each 300 ms of it as a turn of its own."""
    spans = [(item, *span) for item in build for span in planted_turns.spans(item, "target")]
    item, start_s, _ = max(spans, key=lambda turn: turn[2] - turn[1])
    speech, stems = item.audio("target")[round(start_s * 16_000) :][:24_000], Stems(item)
    target = stems._audio["target"] = np.zeros_like(stems.mixture)
    for number, piece in enumerate([speech, *np.split(speech, 5)]):
        target[number * 48_000 :][: len(piece)] = piece
    muted = planted_turns.during(target, [(3 * number + 0.3, 3 * number + 3) for number in range(6)])
    (none, count), (missed, _) = (
        turns.score_turns(VadSettings(), (), stems, output, 0).tallies["missed_turn_rate"] for output in (target, muted)
    )
    assert none == 0 and missed == count - 1 > 0


@pytest.mark.parametrize("from_labels", [False, True])
def test_another_voice_throughout_is_no_turn_of_the_targets(build, from_labels, tmp_path):
    few = clips(build, 4, lambda item: item.audio("partner").any())
    as_scored = labelled.without_stems(few, tmp_path) if from_labels else few
    scores = [turns.score_turns(VadSettings(), (), Stems(as_scored[item.id]), other_voice(item), 0) for item in few]
    missed, count = np.sum([one.tallies["missed_turn_rate"] for one in scores], axis=0)
    assert missed >= 0.7 * count and count > 5


def test_another_voice_that_holds_the_vad_open_makes_no_onset_earlier(build):
    def onset_ms(target, other):
        outputs = [(item, np.float32(target(item) + other * other_voice(item))) for item in build.items[:3]]
        scores = [turns.score_turns(VadSettings(), (), Stems(item), output, 0) for item, output in outputs]
        return np.median([delay for one in scores for delay in one.observations["onset_delay_ms"]])

    alone_ms = onset_ms(planted.oracle, 0)
    assert onset_ms(planted.oracle, 0.2) == pytest.approx(alone_ms, abs=35)
    assert onset_ms(planted_turns.with_onsets_muted, 0.2) - alone_ms == pytest.approx(300, abs=100)


def test_a_partner_who_talks_on_makes_turn_ends_late(values):
    found = values("talks on")
    assert found["late_turn_end_rate"] > 0.8 and found["turn_end_delay_ms"] == pytest.approx(1000, abs=200)
    assert found["turn_end_delay_p90_ms"] >= found["turn_end_delay_ms"]


def test_silence_and_the_mixture_are_opposites_on_the_same_turns(scored, values):
    nothing, untouched = values("nothing"), values("untouched")
    assert (nothing["false_barge_ins_per_min"], nothing["missed_turn_rate"]) == (0, 1)
    assert untouched["missed_turn_rate"] < 0.1 and barge_ins(scored("untouched")) > barge_ins(scored("onsets leak"))
    by_cause = [value or 0 for key, value in untouched.items() if key.startswith("false_barge_ins")]
    assert sum(by_cause[1:]) == pytest.approx(by_cause[0]) and untouched["false_barge_ins_echo_per_min"] is None
    keys = ("false_barge_ins_per_min", "missed_turn_rate", "late_turn_end_rate")
    totals = [
        [item.tallies.get(key, (0, 0))[1] for item in scored(name).items.values() for key in keys]
        for name in ("nothing", "untouched")
    ]
    assert totals[0] == totals[1]


def test_delay_and_gain_change_nothing(scored, values):
    assert barge_ins(scored("late and quiet")) == pytest.approx(barge_ins(scored("onsets leak")), abs=1)
    for key in ("missed_turn_rate", "onset_delay_ms", "late_turn_end_rate"):
        assert values("late and quiet")[key] == pytest.approx(values("onsets leak")[key], rel=0.05)


def test_a_vad_that_is_stuck_open_does_not_look_good(build, monkeypatch):
    monkeypatch.setattr(VadSettings, "probabilities", lambda _, samples: np.ones(len(samples) // 512 + 1))
    scores = [turns.score_turns(VadSettings(), (), Stems(item), item.audio("mixture"), 0) for item in build.items[:4]]
    rate, late = (
        np.divide(*np.sum([one.tallies.get(key, (0, 0)) for one in scores], axis=0))
        for key in ("false_barge_ins_per_min", "late_turn_end_rate")
    )
    assert rate >= 30 and late == 1


@pytest.mark.parametrize("cause", ["partner", "bystander", "echo"])
def test_the_cause_is_the_voice_that_leaks(speech_build, cause):
    found = []
    for item in clips(speech_build, 3, lambda item: item.has("bystander")):
        if cause == "echo":
            item = replace(item, has_echo=True)
        output = item.audio("target") + item.audio("partner" if cause == "partner" else "bystander")
        tallies = turns.score_turns(VadSettings(), causes_in([item]), Stems(item), output, 0).tallies
        found.append([tallies[f"false_barge_ins{part}_per_min"][0] for part in (f"_{cause}", "")])
    own, every = np.sum(found, axis=0)
    assert own >= 0.85 * every > 0


def test_labels_alone_tell_a_gate_from_the_mixture(build, tmp_path):
    counts = {"gate": np.zeros(2), "mixture": np.zeros(2)}
    for item in labelled.without_stems(clips(build, 4), tmp_path):
        stems = Stems(item)
        for name, output in (("gate", stems.voice("target")[:]), ("mixture", stems.mixture)):
            tallies = turns.score_turns(VadSettings(), causes_in([item]), stems, output, 0).tallies
            counts[name] += [tallies[f"false_barge_ins{part}_per_min"][0] for part in ("_partner", "")]
    assert counts["gate"][1] == 0 and counts["mixture"][0] > max(5, counts["mixture"][1] / 2)


def test_turns_are_paired_only_under_one_vad_and_the_rest_in_any_case(build, scored):
    clean, leak = scored("clean"), scored("onsets leak")
    plain, other = scored("onsets leak", ()), scored("onsets leak", (), "min_silence_s=0.3")
    assert "min_silence_s=0.3" in other.run.signature.vad and plain.run.signature.vad is None
    for b, why in ((plain, "--with turns"), (other, "different VAD settings")):
        found = rightvoice.compare(build, clean, b)
        assert found.overall["si_sdr"].value == rightvoice.compare(build, clean, leak).overall["si_sdr"].value
        assert not any(found.overall[key].n or key in found.margins for key in TURN_KEYS)
        assert why in found.warnings[-1]
    assert rightvoice.compare(build, leak, plain).no_worse.shown
    assert not rightvoice.compare(build, leak, plain, margins={"missed_turn_rate": 0.1}).no_worse.shown
    assert len(rightvoice.report(build, clean, plain).groups) == 1
    report = rightvoice.report(build, clean, other)
    assert len(report.groups) == 2 and "other VAD" in report.systems["onsets leak"].caveats


def test_requirements(build, scored):
    def met(scores, text):
        return rightvoice.report(build, scores, require=text).requirements[0].met

    assert met(scored("clean"), "false_barge_ins_per_min<=4") and met(scored("clean"), "onset_delay_ms<=300ms")
    assert not met(scored("onsets leak"), "false_barge_ins_per_min<=4")
    with pytest.raises(RightVoiceError, match="--with turns"):
        met(scored("onsets leak", ()), "missed_turn_rate<=5%")
    with pytest.raises(RightVoiceError, match="no item has such"):
        met(scored("clean"), "false_barge_ins_echo_per_min<=1")


def test_they_come_with_words_and_another_vad_transcribes_nothing(toy, tmp_path):
    calls = []
    recogniser = SimpleNamespace(identity="x", device="cpu", language="en", transcribe=lambda _: calls.append(1) or [])
    options = ScoreOptions(recogniser=recogniser, cache=False, scores_dir=tmp_path)
    first = score_system(toy, "mine", FunctionOutputs(planted.mixture), options, Workers(1))
    count, options = len(calls), replace(options, vad=vad_settings({"on": 0.7}))
    second = score_system(toy, "mine", FunctionOutputs(planted.mixture), options, Workers(1))
    assert len(calls) == count > 0 and first.run.signature.vad != second.run.signature.vad
    assert all("false_barge_ins_per_min" in item.tallies for item in first.items.values())


@pytest.mark.parametrize(
    "given", ["", "on", "on=high", "on=nan", "on=2", "off=0.9", "silence=1", "webrtc", {"on": None}, 3]
)
def test_bad_settings_are_refused(given):
    with pytest.raises(RightVoiceError, match="--vad"):
        vad_settings(given)


def test_a_cause_that_the_quick_subset_lacked_is_counted_over_its_items_too(toy, tmp_path):
    first, second = toy.items[:2]
    with_bystander = replace(second, files={**second.files, "bystander": "others.wav"})
    options = ScoreOptions(words=False, with_metrics=("turns",), scores_dir=tmp_path)
    for items in ((first,), (first, with_bystander)):
        outputs = FunctionOutputs(lambda item: item.audio("mixture"))
        scores = score_system(replace(toy, items=items), "mine", outputs, options, Workers(1))
    assert "false_barge_ins_bystander_per_min" in scores.items[first.id].tallies


def test_the_vad_hears_a_target_once_for_each_setting(build, tmp_path, monkeypatch):
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path))
    heard, real = [], VadSettings.probabilities
    monkeypatch.setattr(VadSettings, "probabilities", lambda *given: heard.append(1) or real(*given))
    settings = (VadSettings(), VadSettings(), vad_settings({"min_silence_s": 0.1}))
    first, again, other = (turns.turns_and_silences(Stems(build[0]), vad) for vad in settings)
    assert len(heard) == 2 and first == again != other


@pytest.mark.parametrize("jobs", [1, 2])
def test_systems_that_share_a_queue_score_as_they_do_alone(toy, tmp_path, jobs):
    toy = replace(toy, items=toy.items[:4])
    recogniser = SimpleNamespace(identity="x", device="cpu", language="en", transcribe=lambda _: [])
    systems = {"untouched": FunctionOutputs(planted.mixture), "clean": FunctionOutputs(planted.oracle)}
    options = ScoreOptions(recogniser=recogniser, cache=False, scores_dir=tmp_path / "together")
    together = [one.items for one in score_systems(toy, systems, options, Workers(jobs))]
    options = replace(options, scores_dir=tmp_path / "alone")
    assert together == [score_system(toy, *each, options, Workers(1)).items for each in systems.items()]
    assert together[0] != together[1] and "false_barge_ins_per_min" in together[1][toy[0].id].tallies
