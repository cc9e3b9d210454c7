"""`--with`: the libraries' own values, on audio that they cannot take whole."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from support import labelled
from support.planted_changes import oracle, other_voice

import rightvoice
from rightvoice.audio import resample
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics import quality
from rightvoice.scoring.metrics.basis import refused_choices
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.util import extras
from rightvoice.util.jobs import Shard, Workers
from rightvoice.workflows.importing import import_set

RATE = 16_000
FLOORS = {
    "pesq": {"pesq": 1},
    "stoi": {"stoi": 0},
    "sdr": {"sdr": -30},
    "dnsmos": dict.fromkeys(("dnsmos_ovrl", "dnsmos_sig", "dnsmos_bak", "dnsmos_p808"), 1),
    "similarity": {"speaker_similarity": 0, "enrollment_similarity": 0},
}


def measure(name, stems, output, delay_samples=0):
    metric = quality.OPTIONAL_METRICS[name]
    if not extras.is_installed(metric.extra):
        pytest.skip(f"needs the {metric.extra} extra")
    return {key: value for key, (value, _) in metric.score(stems, np.float32(output), delay_samples).tallies.items()}


@pytest.fixture(scope="module")
def clips(speech_build):
    return [item for item in speech_build if item.kind == "clip" and not item.target_absent]


@pytest.fixture(scope="module")
def voices(clips):
    """Four seconds each of a woman's and a man's clean speech."""
    by_sex = {item.row.sample.sex: item for item in clips if item.row.sample.kind == "clean"}
    return [np.resize(item.audio("sample"), 4 * RATE) for item in by_sex.values()][:2]


@pytest.fixture
def stems_of(tmp_path):
    def make(target):
        (tmp_path / "items/a").mkdir(parents=True, exist_ok=True)
        (tmp_path / "manifest.jsonl").write_text('{"id": "a"}\n')
        for stem, samples in {"mixture": target, "target": target, "partner": 0 * target, "sample": target}.items():
            soundfile.write(tmp_path / f"items/a/{stem}.wav", samples, RATE, subtype="FLOAT")
        return Stems(open_build(tmp_path)[0])

    return make


@pytest.mark.parametrize("narrowband", [False, True])
def test_a_clips_stoi_is_the_librarys(clips, narrowband):
    stoi = pytest.importorskip("pystoi").stoi
    item = next(item for item in clips if item.narrowband == narrowband)
    target, output = item.audio("target"), item.audio("mixture")
    theirs = {"stoi": stoi(target, output, RATE)}
    assert measure("stoi", Stems(item), output) == pytest.approx(theirs, abs=1e-5)


def test_pesq_is_the_librarys_on_the_targets_speech_however_sparse(stems_of, voices):
    pesq = pytest.importorskip("pesq").pesq
    target = voices[0] + np.random.default_rng(0).normal(0, voices[0].std() / 5, 4 * RATE).astype(np.float32)
    output = target + voices[1] * target.std() / voices[1].std() / 5
    theirs = pesq(RATE, target, output, "wb")
    assert measure("pesq", stems_of(target), output)["pesq"] == pytest.approx(theirs, abs=1e-5)
    sparse, elsewhere = np.pad(target, (0, 26 * RATE)), np.pad(output, (6 * RATE, 20 * RATE))
    assert measure("pesq", stems_of(sparse), np.pad(output, (0, 26 * RATE)))["pesq"] == pytest.approx(theirs, abs=0.1)
    assert measure("pesq", stems_of(sparse), elsewhere)["pesq"] == 1


@pytest.mark.parametrize("rate", [8_000, 16_000])
def test_on_librimix_each_is_its_librarys_on_the_whole_file(voices, rate, tmp_path):
    """The output is a file as a system wrote it: at the set's rate, and 6 dB down."""
    pesq, stoi = pytest.importorskip("pesq").pesq, pytest.importorskip("pystoi").stoi
    dnsmos, torch = pytest.importorskip("speechmos.dnsmos"), pytest.importorskip("torch")
    sdr = pytest.importorskip("torchmetrics.functional.audio").signal_distortion_ratio
    first, second = (resample(np.pad(voice, (0, 4 * RATE)), RATE, rate) for voice in voices)
    files = {"s1": first, "s2": np.roll(second, rate), "mix_clean": first + np.roll(second, rate)}
    for name, samples in files.items():
        (tmp_path / name).mkdir()
        for mixture in ("1-1-0_2-1-0", "1-1-1_2-1-1"):
            soundfile.write(tmp_path / name / f"{mixture}.wav", np.resize(samples, round(5.3 * rate)) / 2, rate)
    (tmp_path / "list").write_text("1-1-0_2-1-0 1-1-0 s1/1-1-1_2-1-1")
    build = import_set(
        tmp_path / "set", Workers(1), corpus="librimix", path=tmp_path / "mix_clean", samples=tmp_path / "list"
    )
    target, other = (soundfile.read(tmp_path / name / "1-1-0_2-1-0.wav")[0] for name in ("s1", "s2"))
    (tmp_path / "out").mkdir()
    output, path = (target + 0.2 * other + 0.3 * np.roll(target, 3)) / 2, tmp_path / "out" / f"{build[0].id}.wav"
    soundfile.write(path, output, rate, "FLOAT")

    options = {"words": False, "jobs": 1, "gain_db": -6, "delay_samples": 0}
    scores = rightvoice.score(build, "mine", path.parent, with_metrics=("pesq", "stoi", "sdr", "dnsmos"), **options)
    ours = {key: value for key, (value, _) in scores.items[build[0].id].tallies.items()}
    theirs = {f"dnsmos_{key[:-4]}": value for key, value in dnsmos.run(str(path), RATE).items() if key.endswith("_mos")}
    theirs |= {"pesq": pesq(rate, target, output, "nb" if rate == 8_000 else "wb"), "stoi": stoi(target, output, rate)}
    theirs["sdr"] = float(sdr(torch.from_numpy(output), torch.from_numpy(target)))
    assert len(theirs) == 7 and {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=0.01)
    assert ours["estoi"] == pytest.approx(stoi(target, output, rate, extended=True), abs=0.002)


def test_sdr_forgives_a_filter_and_reads_a_planted_noise(stems_of, voices):
    target, noise = voices[0], np.random.default_rng(0).normal(0, 1, 4 * RATE)
    echoed = target + 0.8 * np.pad(target, (200, 0))[:-200]
    assert measure("sdr", stems_of(target), echoed + noise * echoed.std() / 10)["sdr"] == pytest.approx(20, abs=0.5)
    assert measure("sdr", stems_of(target), target)["sdr"] == 50


def test_similarity_to_the_enrollment_needs_no_stem(speech_build, clips, tmp_path):
    item = next(item for item in clips if item.buckets["voices"] == "target and partner")
    recording = labelled.without_stems(dataclasses.replace(speech_build, items=(item,)), tmp_path)
    right, wrong = (measure("similarity", Stems(recording[0]), one(item)) for one in (oracle, other_voice))
    assert right.keys() == {"enrollment_similarity"}
    assert right["enrollment_similarity"] > wrong["enrollment_similarity"] + 0.1
    assert refused_choices(recording).keys() == {"pesq", "stoi", "sdr"}


@pytest.mark.parametrize("name", FLOORS)
def test_silence_gets_the_floor_and_a_worse_output_a_lower_value(name, stems_of, voices):
    target, other = voices
    stems, noise = stems_of(target), np.random.default_rng(0).normal(0, target.std(), len(target))
    assert measure(name, stems, noise / 1e4 + 0.1) == FLOORS[name]
    clean, spoiled = (measure(name, stems, output) for output in (target, other + noise))
    assert all(clean[key] > spoiled[key] + 0.2 >= floor + 0.2 for key, floor in FLOORS[name].items())


@pytest.mark.parametrize("name", FLOORS)
def test_the_reference_alone_decides_that_an_item_has_no_value(name, stems_of, voices):
    for target in (0 * voices[0], np.pad(voices[0][:8_000], (0, 56_000))):
        stems = stems_of(target)
        assert [measure(name, stems, output) for output in (target, voices[1], 0 * target)] == [{}] * 3


@pytest.mark.parametrize("name", ["pesq", "stoi"])
def test_a_sparse_long_item_counts_the_pieces_with_speech_and_a_muted_one_at_the_floor(name, stems_of, voices):
    target = np.concatenate([voices[0], np.zeros(592 * RATE, dtype=np.float32), voices[0]])
    stems, first_half = stems_of(target), target * (np.arange(len(target)) < 300 * RATE)
    ceiling = {"pesq": 4.644, "stoi": 1}
    halfway = {key: (ceiling[key] + floor) / 2 for key, floor in FLOORS[name].items()}
    assert measure(name, stems, first_half) == pytest.approx(halfway, abs=0.02)


def test_more_utterances_than_pesq_has_room_for(stems_of):
    time_s = np.arange(30 * RATE) / RATE
    bursts = np.random.default_rng(0).normal(0, 0.1, len(time_s)) * (time_s % 0.46 < 0.23)
    assert measure("pesq", stems_of(bursts), bursts)["pesq"] == pytest.approx(4.644, abs=0.01)


def test_the_tail_that_a_delayed_system_has_not_put_out_does_not_count(stems_of, voices):
    output = voices[0] * (np.arange(4 * RATE) < 3 * RATE)
    assert measure("stoi", stems_of(voices[0]), output, RATE) == pytest.approx({"stoi": 1})


@pytest.fixture
def fake(monkeypatch):
    """A choice that needs no extra, with the ids that it has measured."""
    measured = []

    def pesq(piece):
        measured.append(piece.item.id)
        return (2 + piece.item.index / 10,)

    monkeypatch.setitem(quality.OPTIONAL_METRICS, "fake", quality.OptionalMetric("pesq", pesq))
    return measured


@pytest.fixture
def score(toy, write_outputs, tmp_path):
    build = dataclasses.replace(toy, items=tuple(dataclasses.replace(item, quick=item.index % 2) for item in toy))
    outputs = FolderOutputs(write_outputs(lambda item: item.audio("target") + item.audio("partner") / 5))

    def run(name, shard=None, **options):
        options = ScoreOptions(**{"words": False, "scores_dir": tmp_path / "scores"} | options)
        return score_system(build, name, outputs, options, Workers(1, shard=shard))

    return run


def test_a_scoring_with_them_ranks_and_compares_with_one_without(toy, score, fake):
    plain, more = score("plain"), score("more", with_metrics=("fake",))
    assert plain.run.signature == more.run.signature
    assert compare(toy, plain, more).verdict == compare(toy, plain, score("again")).verdict
    systems = make_report(toy, [plain, more]).systems
    assert systems["more"].caveats == systems["plain"].caveats
    assert systems["more"].overall["pesq"].value == pytest.approx(2.4) and not systems["plain"].overall["pesq"].n


def test_adding_one_later_does_nothing_else_again(score, fake, monkeypatch):
    calls = []
    recogniser = SimpleNamespace(identity="x", device="cpu", language="en", transcribe=lambda _: calls.append(1) or [])
    words = {"words": True, "recogniser": recogniser, "cache": False}
    before, transcribed = score("mine", **words), len(calls)
    after = score("mine", with_metrics=("fake",), **words)
    assert after.items["toy-0"].tallies == before.items["toy-0"].tallies | {"pesq": (2, 1)}
    assert score("mine", **words) == before and score("mine", with_metrics=("fake",), **words) == after
    assert (len(calls), len(fake)) == (transcribed, 9) and transcribed


def test_no_published_scoring_has_a_metric_for_only_some_items(score, fake):
    score("mine")
    for scores, count in (
        (score("mine", with_metrics=("fake",), quick=True), 5),
        (score("mine", with_metrics=("fake",), shard=Shard(2, 2)), 5),
        (score("mine", with_metrics=("fake",), shard=Shard(1, 2)), 10),
    ):
        assert len(scores.items) == count
        assert [item.id for item in scores.items.values() if "pesq" not in item.tallies] == ["toy-9"]


def test_a_wrong_name_or_a_missing_extra_is_refused_before_any_work(cli, toy, score, tmp_path, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "pesq", ("no_such_module",))
    for given, message in (("pesk", "Choose from pesq, stoi"), ("PESQ,", "--extra pesq")):
        result = cli("run", "pitch-gate", "--build", toy.root, "--outputs", tmp_path / "o", "--score", "--with", given)
        assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "o").exists()
    with pytest.raises(RightVoiceError, match="pesk"):
        score("mine", with_metrics=("pesk",))


@pytest.mark.parametrize("command", [("score", "--system", "mixture"), ("references", "--only", "mixture")])
def test_the_commands(cli, toy, tmp_path, fake, command):
    common = ["--build", toy.root, "--scores", tmp_path, "--no-words", "--jobs", 1]
    assert cli(*command, *common, "--with", "fake, fake", "--with", "fake").exit_code == 0
    scores = folders.load_scores(tmp_path, "mixture")
    assert scores.run.with_metrics == ("fake",) and scores.items["toy-0"].tallies["pesq"] == (2, 1)
