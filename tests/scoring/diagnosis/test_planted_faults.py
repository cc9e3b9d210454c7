"""Each planted fault is named by the right stage, and the oracle trips none."""

from collections import Counter

import av
import numpy as np
import pytest
from scipy import signal

from rightvoice.audio import amplitude, fit_length, speech_level_db, to_samples
from rightvoice.scoring.diagnosis.subset import with_target
from rightvoice.util.streams import stream

NOISE_LADDER_DB = (30, 20, 10, 5, 0)


def target_turns(item):
    return [turn for turn in item.row.turns if turn.role == "target"]


def speech_s(item):
    return sum(phrase.end_s - phrase.start_s for turn in target_turns(item) for phrase in turn.phrases)


def shortest(build, count, least_s):
    """Wideband conversations with the least speech of the target that is enough, no reader twice before all once."""
    laps, seen = {}, Counter()
    for item in sorted(with_target(build, quick=False), key=speech_s):
        if speech_s(item) >= least_s and item.partner_readers and not item.narrowband:
            laps[item] = seen[item.target_reader]
            seen[item.target_reader] += 1
    return sorted(laps, key=laps.get)[:count]


@pytest.fixture(scope="module")
def few(speech_build):
    """Enough for the costly stages, whose faults show alike in every item."""
    return shortest(speech_build, 4, least_s=3)


@pytest.fixture(scope="module")
def several(speech_build):
    """Phones and identity vary from reader to reader, and under ten items their intervals are too wide for an alarm."""
    return shortest(speech_build, 10, least_s=3)


@pytest.fixture(scope="module")
def bench(make_bench, speech_build, run_folder):
    return make_bench(speech_build, run_folder / "planted")


def diagnosed(bench, fault, items_by_stage):
    stages = {}
    for stage, items in items_by_stage.items():
        name = f"{fault.__name__}-{stage}"
        bench.plant(name, fault, items)
        stages[stage] = bench.diagnose(name, stage)["stages"][stage]
    return stages


def oracle(item):
    return item.audio("target")


def partner(item):
    return item.audio("partner")


def low_pass(item):
    return signal.fftconvolve(item.audio("target"), signal.firwin(255, 4_000, fs=16_000), "same")


def late_onsets(item):
    samples = item.audio("target")
    for turn in target_turns(item):
        samples[to_samples(turn.phrases[0].start_s) : to_samples(turn.start_s + 0.15)] = 0
    return samples


def pitch_shift(semitones):
    """Played faster, then stretched back to its length, as audio editors do it."""

    def shifted(item):
        samples, ratio = item.audio("target"), 2 ** (semitones / 12)
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_abuffer(format="flt", sample_rate=16_000, layout="mono"),
            graph.add("asetrate", str(round(16_000 * ratio))),
            graph.add("aresample", "16000"),
            graph.add("atempo", str(1 / ratio)),
            graph.add("abuffersink"),
        ).configure()
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = 16_000
        graph.push(frame)
        graph.push(None)
        parts = []
        with pytest.raises(av.EOFError):
            while True:
                parts.append(graph.pull().to_ndarray()[0])
        return fit_length(np.concatenate(parts), len(samples))

    return shifted


def noisy(snr_db):
    def with_noise(item):
        samples = item.audio("target")
        noise = stream(0, item.id).standard_normal(len(samples))
        return samples + noise * amplitude(speech_level_db(samples) - snr_db)

    return with_noise


def hilbert(item):
    return signal.hilbert(item.audio("target")).imag


def test_the_oracle_trips_nothing(bench, few, several, needs):
    needs("resemblyzer", "parselmouth", "speechmos", "pocketsphinx", "praatio", models=["tiny"])
    stages = diagnosed(bench, oracle, {"gate": few, "profile": few, "identity": several, "phones": several})
    bench.run("score", "--system", "oracle", "--no-words")
    stages["fairness"] = bench.diagnose("oracle", "fairness")["stages"]["fairness"]
    for name in ("gate", "identity", "profile", "phones", "fairness"):
        assert (name, stages[name]["status"], stages[name]["alarms"]) == (name, "no_alarm", {})
    assert 0 < stages["gate"]["measures"]["wer"]["clean"] < 0.5
    identity = stages["identity"]
    assert identity["measures"]["target"]["output"] == pytest.approx(1)
    assert identity["facts"]["floor_mean"] < identity["facts"]["floor_p95"] < identity["facts"]["anchor"]
    assert len(stages["profile"]["measures"]) == 10
    assert stages["phones"]["measures"]["vowels.lost"]["tokens"] > 50


def test_a_low_pass_is_named_by_sibilants_and_bandwidth(bench, speech_build, few, needs):
    needs("pocketsphinx", "praatio")
    # Sibilants are few, and in ten short items two readers have most of them.
    stages = diagnosed(bench, low_pass, {"profile": few, "phones": shortest(speech_build, 14, least_s=3)})
    assert next(iter(stages["profile"]["alarms"])) == "bandwidth"
    assert 3_800 < stages["profile"]["measures"]["bandwidth"]["output"] < 4_400
    alarms = list(stages["phones"]["alarms"])
    assert alarms[0].startswith("s_z.") and {"s_z.level", "s_z.centroid"} <= set(alarms)
    assert not any(key.startswith(("vowels", "nasals", "approximants")) for key in alarms)
    assert stages["phones"]["worst_tokens"][0]["phone"] in ("S", "Z")


def test_muted_onsets_are_named(bench, several, needs):
    needs("pocketsphinx", "praatio")
    phones = diagnosed(bench, late_onsets, {"phones": several})["phones"]
    assert {key.partition(".")[0] for key in phones["alarms"]} == {"onsets"}
    assert "onsets.lost" in phones["alarms"]
    assert {token["phone_class"] for token in phones["worst_tokens"]} == {"onsets"}
    # A lost token is neither dropped from the mean level nor taken at the level of digital silence.
    lost, level = phones["measures"]["onsets.lost"], phones["measures"]["onsets.level"]
    assert level["tokens"] == lost["tokens"]
    assert -20 < level["difference"]["value"] < -10


def test_the_partner_in_place_of_the_target_fails_gate_and_identity(bench, few, several, needs):
    needs("resemblyzer", models=["tiny"])
    stages = diagnosed(bench, partner, {"gate": few, "identity": several})
    assert stages["gate"]["alarms"].keys() >= {"wer", "cer"}
    assert stages["identity"]["alarms"].keys() == {"target", "nearer_partner"}
    assert stages["identity"]["measures"]["partner"]["output"] > 0.75


def test_a_pitch_shift_is_named_by_identity(bench, several, needs):
    needs("resemblyzer")
    assert "target" in diagnosed(bench, pitch_shift(4), {"identity": several})["identity"]["alarms"]


def test_muting_quiet_input_is_blamed_on_level_and_not_on_sex(bench, speech_build):
    def muted(item):
        return item.audio("target") * (speech_level_db(item.audio("mixture")) > -30)

    fairness = diagnosed(bench, muted, {"fairness": with_target(speech_build, quick=False)})["fairness"]
    assert list(fairness["alarms"]) == ["target_lost_rate.level_within_sex"]
    assert fairness["measures"]["target_lost_rate.level_within_sex"]["difference"]["value"] > 0.5


@pytest.mark.parametrize("ladder_db", [(30,), pytest.param(NOISE_LADDER_DB, marks=pytest.mark.slow)])
def test_the_rank_orders_a_noise_ladder_and_ignores_a_hilbert_transform(
    make_bench, speech_build, tmp_path, needs, ladder_db
):
    needs(models=["tiny", "wav2vec2"])
    bench, items = make_bench(speech_build, tmp_path), shortest(speech_build, 2, least_s=2)
    # Named so that the order of the alphabet is not the right one.
    systems = {"turned": hilbert} | {f"noise-{snr_db}": noisy(snr_db) for snr_db in ladder_db}
    for name, fault in systems.items():
        bench.plant(name, fault, items)
        ranking = bench.diagnose(name, "rank")["ranking"]
    assert [(place["place"], place["system"]) for place in ranking["places"]] == list(enumerate(systems, 1))
    assert [place["mean_rank"] for place in ranking["places"]] == list(range(1, len(systems) + 1))
    assert ranking["stability"] == 1


@pytest.mark.parametrize("second", ["wav2vec2", pytest.param("openai-whisper:tiny", marks=pytest.mark.slow)])
def test_a_second_recogniser_keeps_the_order_of_clean_and_drowned(make_bench, speech_build, tmp_path, needs, second):
    needs(models=["tiny", second])
    bench, items = make_bench(speech_build, tmp_path), shortest(speech_build, 1, least_s=3)
    for name, fault in {"clean": oracle, "drowned": noisy(-10)}.items():
        bench.plant(name, fault, items)
        found = bench.diagnose(name, "second_recogniser", "--second-recogniser", second)
    order = found["recogniser_order"]
    assert (list(order["wer"]), order["holds"]) == (["clean", "drowned"], True)
    measures = found["stages"]["second_recogniser"]["measures"]
    first, other = order["wer"]["drowned"]
    assert measures["output_gap"]["difference"]["value"] == pytest.approx(other - first, abs=1e-5)
    assert other > order["wer"]["clean"][1]
