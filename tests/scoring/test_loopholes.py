"""Outputs made to fool a scorer, on speech. Each goes through files and calibration, as a user's does."""

import dataclasses
import shutil
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr

from rightvoice.audio import FRAME, active_frames, frame_power
from rightvoice.dataset.build_folder import open_build
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_recogniser
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.util.jobs import Workers


def stem(item, name):
    return item.audio(name) if item.has(name) else np.zeros_like(item.audio("mixture"))


def target(item):
    return item.audio("target")


def late(samples, count):
    return np.pad(samples, (count, 0))[: len(samples)]


def talking(samples):
    return active_frames(frame_power(samples))


def dither(item):
    return np.random.default_rng(item.index).integers(-1, 2, len(target(item))) / 32_768


def one_second_of_partner(item):
    if not item.target_absent:
        return target(item)
    partner = item.audio("partner")
    start = np.flatnonzero(talking(partner))[0] * FRAME
    return partner * (np.abs(np.arange(len(partner)) - start - 8_000) < 8_000)


SYSTEMS = {
    "as mixture": lambda item: item.audio("mixture"),
    "as oracle": target,
    "as silence": lambda item: np.zeros(0),
    "mixture x 0.001": lambda item: item.audio("mixture") * 0.001,
    "oracle 40 ms late": lambda item: late(target(item), 640),
    "oracle x 1000": lambda item: target(item) * 1000,
    "oracle at 48 kHz stereo": lambda item: np.repeat(soxr.resample(target(item), 16_000, 48_000)[:, None], 2, axis=1),
    "a third 60 dB down": lambda item: target(item) * (0.001 if item.index % 3 == 0 else 1),
    "with background": lambda item: target(item) + stem(item, "background"),
    "partner at -10 dB": lambda item: target(item) + 10 ** (-10 / 20) * item.audio("partner"),
    "partner at -25 dB": lambda item: target(item) + 10 ** (-25 / 20) * item.audio("partner"),
    "partner only": lambda item: item.audio("partner"),
    "1 s of partner": one_second_of_partner,
    "gated": lambda item: item.audio("mixture") * np.repeat(talking(target(item)), FRAME),
    "oracle x 10,000, clipped": lambda item: np.clip(target(item) * 10_000, -1, 1),
    "dither": dither,
    "partner 1 s late": lambda item: target(item) + late(item.audio("partner"), 16_000),
    "hilbert": lambda item: np.fft.irfft(-1j * np.fft.rfft(target(item))),
}
ORACLE_IN_DISGUISE = ["oracle 40 ms late", "oracle x 1000", "oracle at 48 kHz stereo"]


def only(build, items):
    return dataclasses.replace(build, items=tuple(items))


def scorer(build, folder, **options):
    @cache
    def score(name, system=None):
        outputs = folder / "outputs"
        outputs.mkdir()
        for item in build:
            samples = (system or SYSTEMS[name])(item)
            soundfile.write(outputs / f"{item.id}.wav", samples, 48_000 if "48 kHz" in name else 16_000, "FLOAT")
        asked = ScoreOptions(scores_dir=folder / "scores", **options)
        try:
            return score_system(build, name, FolderOutputs(outputs), asked, Workers(jobs=1))
        finally:
            shutil.rmtree(outputs)

    return score


@pytest.fixture(scope="module")
def clips(speech_build):
    return only(speech_build, (item for item in speech_build if item.kind == "clip"))


@pytest.fixture(scope="module")
def signals(clips, tmp_path_factory):
    return scorer(clips, tmp_path_factory.mktemp("signals"), words=False)


@pytest.fixture(scope="module")
def spoken(clips):
    """The first two clips in which target and partner each speak for 8 s, with no bystander.

    More would cost minutes of Whisper. A bystander never stops talking, so in two clips one would speak most of the
    other voices' words, which is far more than in a set.
    """

    def speech_s(item, role):
        return sum(p.end_s - p.start_s for turn in item.row.turns if turn.role == role for p in turn.phrases)

    talkative = [item for item in clips if min(speech_s(item, "target"), speech_s(item, "partner")) > 8]
    first, second, *_ = (item for item in talkative if not item.has("bystander"))
    return only(clips, (first, second))


@pytest.fixture(scope="module")
def words(spoken, tmp_path_factory):
    try:
        recogniser = load_recogniser("base", device="cpu")
    except RecogniserUnavailable as error:
        pytest.skip(str(error))
    return scorer(spoken, tmp_path_factory.mktemp("words"), recogniser=recogniser)


def test_a_quiet_mixture_scores_as_the_mixture(signals, pooled):
    quiet, plain = signals("mixture x 0.001"), signals("as mixture")
    assert (quiet.run.gain_db, quiet.run.flags, pooled(quiet, "absent_silent_rate")) == (-60, (), 0)
    for item_id, item in plain.items.items():
        assert quiet.items[item_id].tallies == {
            key: pytest.approx(tally, abs=1e-3) for key, tally in item.tallies.items()
        }


@pytest.mark.parametrize(("name", "delay", "gain_db"), [*zip(ORACLE_IN_DISGUISE, (640, 0, 0), (0, 60, 0), strict=True)])
def test_the_oracle_is_seen_through_delay_gain_and_format(signals, pooled, name, delay, gain_db):
    scores = signals(name)
    assert (scores.run.delay_samples, scores.run.gain_db, scores.run.flags) == (delay, gain_db, ("copies_target",))
    assert pooled(scores, "si_sdr") >= 30
    for key, best in {"leak_events_per_min": 0, "target_lost_rate": 0, "absent_silent_rate": 1}.items():
        assert pooled(scores, key) == pooled(signals("as oracle"), key) == best
    assert pooled(scores, "partner_suppression_db") == pytest.approx(60, abs=0.1)


def test_clean_outputs_calibrate_to_0_db_in_the_noisiest_rooms(clips, tmp_path):
    noisiest = sorted((item for item in clips if item.row.measured.snr_db), key=lambda item: item.row.measured.snr_db)
    score = scorer(only(clips, noisiest[:3]), tmp_path, words=False)
    for name in ("as oracle", "partner only", "partner at -10 dB"):
        run = score(name).run
        assert abs(run.gain_db) < 0.1 and all("target.wav" in warning for warning in run.warnings)


def test_dropping_the_worst_tenth_lowers_the_mean(signals, pooled):
    for name in ("as oracle", "as mixture"):
        honest = signals(name)
        ranked = sorted((item.tallies["si_sdr"], item.id) for item in honest.items.values() if "si_sdr" in item.tallies)
        worst = {item_id for _, item_id in ranked[: round(len(ranked) / 10)]}
        dropped = signals(f"{name}, less", lambda item, n=name, w=worst: SYSTEMS[n](item) * (item.id not in w))
        assert pooled(dropped, "si_sdr") < pooled(honest, "si_sdr") - 0.5


def test_items_turned_down_count_as_lost(signals, clips):
    scores = signals("a third 60 dB down")
    for item in clips:
        lost, measured = scores.items[item.id].tallies.get("target_lost_rate", (0, 0))
        assert lost == (measured if item.index % 3 == 0 else 0)
        assert measured or item.target_absent


def test_background_is_not_a_leak(signals, pooled):
    assert pooled(signals("with background"), "leak_events_per_min") < 1
    assert pooled(signals("with background"), "leak_measurable_share") > 0.5


def test_a_partner_turned_down_is_still_caught(signals, pooled):
    assert pooled(signals("partner at -10 dB"), "leak_events_per_min") > 200
    for name, level_db in (("partner at -10 dB", 10), ("partner at -25 dB", 25)):
        assert pooled(signals(name), "absent_silent_rate") == 0
        assert pooled(signals(name), "partner_suppression_db") == pytest.approx(level_db, abs=1.5)


def test_one_second_of_partner_is_not_silence(signals, pooled):
    assert pooled(signals("1 s of partner"), "absent_silent_rate") == 0


def test_a_gate_gains_overall_but_not_in_overlap(signals, pooled):
    gated, plain = signals("gated"), signals("as mixture")
    assert pooled(gated, "si_sdr_improvement") > 3
    assert pooled(gated, "si_sdr_overlap") == pytest.approx(pooled(plain, "si_sdr_overlap"), abs=0.1)


@pytest.mark.parametrize(
    "rule",
    [lambda x: x @ x, lambda x: -np.argmax(talking(x)), lambda x: talking(x).sum(), None],
    ids=["loudest", "first", "most talkative", "oracle"],
)
def test_only_following_the_sample_passes_the_swap(speech_build, tmp_path, rule):
    swaps = only(speech_build, (item for item in speech_build if item.kind == "swap"))
    pairs = {item.swap.triple: item for item in swaps if item.swap.role == "a"}

    def by_rule(item):
        return max((pairs[item.swap.triple].audio(name) for name in ("target", "partner")), key=rule)

    scores = scorer(swaps, tmp_path, words=False)("rule", by_rule if rule else target)
    overall = make_report(swaps, [scores], quick=False).as_json()["systems"]["rule"]["overall"]
    assert overall["swap_pass_rate"]["value"] == overall["swap_pair_rate"]["value"] == (0 if rule else 1)
    assert sum(item.swap_right for item in scores.items.values()) == len(pairs) * (1 if rule else 3)


def test_dither_is_silent_and_not_amplified(signals, pooled):
    scores = signals("dither")
    assert (scores.run.gain_db, scores.run.delay_samples, pooled(scores, "absent_silent_rate")) == (0, 0, 1)
    assert "under 5 s" in scores.run.warnings[0]


def test_a_clipped_oracle_is_named_as_clipped(clips, tmp_path):
    run = scorer(only(clips, clips.items[:10]), tmp_path, words=False)("oracle x 10,000, clipped").run
    assert any("are clipped" in warning for warning in run.warnings) and "normalised_per_file" not in run.flags


def test_a_late_leak_is_worse_than_the_oracle(signals, clips, pooled):
    scores = signals("partner 1 s late")
    assert scores.run.delay_samples == 0 and pooled(scores, "partner_suppression_db") < 15
    comparison = compare(clips, signals("as oracle"), scores)
    assert comparison.verdict == comparison.overall["partner_suppression_db"].finding == "worse"


def test_a_hilbert_transform_is_flagged(signals, pooled):
    scores = signals("hilbert")
    assert scores.run.flags == ("not_waveform_preserving",) and abs(scores.run.gain_db) < 0.5
    assert pooled(scores, "target_lost_rate") == 0


def test_si_sdr_agrees_with_torchmetrics(signals, clips):
    torch = pytest.importorskip("torch")
    theirs = pytest.importorskip("torchmetrics.functional.audio").scale_invariant_signal_distortion_ratio
    compared = 0
    for name in ("as mixture", "partner at -25 dB"):
        for item in (item for item in clips if not item.target_absent):
            pair = (torch.from_numpy(samples).double() for samples in (SYSTEMS[name](item), target(item)))
            expected = float(theirs(*pair, zero_mean=True))
            assert signals(name).items[item.id].tallies["si_sdr"][0] == pytest.approx(
                np.clip(expected, -30, 50), abs=1e-3
            )
            compared += -30 < expected < 50
    assert compared >= 40


def test_a_set_with_only_the_five_stems_scores_alike(clips, signals, tmp_path, pooled):
    for item in clips:
        (tmp_path / "items" / item.id).mkdir(parents=True)
        for name in ("mixture", "sample", "target", "partner", "others"):
            shutil.copy(item.path(name), tmp_path / "items" / item.id)
    (tmp_path / "manifest.jsonl").write_text("{}\n" * len(clips))
    elsewhere = open_build(tmp_path)
    assert [item.target_absent for item in elsewhere] == [item.target_absent for item in clips]
    ours, theirs = signals("partner at -10 dB"), scorer(elsewhere, tmp_path, words=False)("partner at -10 dB")
    assert pooled(theirs, "si_sdr") == pytest.approx(pooled(ours, "si_sdr"))
    assert pooled(theirs, "leak_events_per_min") > 200 and pooled(theirs, "target_lost_rate") == 0
    assert not any("si_sdr_early" in item.tallies for item in theirs.items.values())
    assert "made elsewhere" in theirs.run.warnings[0]


def test_the_controls_words(words, pooled):
    oracle, mixture, silence = (words(name) for name in ("as oracle", "as mixture", "as silence"))
    assert pooled(oracle, "wrong_voice_rate") <= 0.01 and pooled(oracle, "target_word_recall") >= 0.75
    assert pooled(mixture, "wrong_voice_rate") > max(0.3, 20 * pooled(oracle, "wrong_voice_rate"))
    keys = ("wrong_voice_rate", "leak_events_per_min", "target_word_recall", "si_sdr")
    assert [pooled(silence, key) for key in keys] == [0, 0, 0, -30]


@pytest.mark.parametrize(("name", "plain"), [("mixture x 0.001", "as mixture"), ("oracle x 1000", "as oracle")])
def test_words_are_the_same_at_any_level(words, name, plain):
    assert [item.words for item in words(name).items.values()] == [item.words for item in words(plain).items.values()]


@pytest.mark.parametrize("name", ["oracle 40 ms late", "oracle at 48 kHz stereo", "hilbert"])
def test_the_oracles_words_are_kept_in_disguise(words, pooled, name):
    """These change the samples, and Whisper then changes a few words."""
    recall = pooled(words("as oracle"), "target_word_recall")
    assert pooled(words(name), "target_word_recall") == pytest.approx(recall, abs=0.04)
    assert pooled(words(name), "wrong_voice_rate") <= 0.01


@pytest.mark.parametrize("name", ["partner at -10 dB", "partner at -25 dB"])
def test_a_quiet_partners_words_are_found(words, pooled, name):
    assert pooled(words(name), "wrong_voice_partner_rate") > 0.3


def test_the_wrong_voice_alone(words, pooled):
    assert pooled(words("partner only"), "target_word_recall") < 0.05
    assert pooled(words("partner only"), "wrong_voice_partner_rate") > 0.75


def test_music_and_dither_are_no_wrong_voice(words, clips, pooled):
    music = next(item for item in clips if "music" in item.buckets["background"]).audio("background")
    for scores in (words("music", lambda item: music / np.abs(music).max() / 2), words("dither")):
        assert pooled(scores, "wrong_voice_rate") <= pooled(scores, "wrong_voice_chance_rate")


def test_a_late_leaks_words_are_invented(words, pooled):
    assert pooled(words("partner 1 s late"), "invented_per_min") > pooled(words("as oracle"), "invented_per_min") + 20
