"""`--with`: the libraries' own values, on audio that they cannot take whole."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics import quality
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.util import extras
from rightvoice.util.jobs import Shard, Workers

RATE = 16_000
FLOORS = {
    "pesq": {"pesq": 1},
    "stoi": {"stoi": 0, "estoi": 0},
    "dnsmos": {"dnsmos_ovrl": 1},
    "similarity": {"speaker_similarity": 0},
}


def measure(name, stems, output, delay_samples=0):
    metric = quality.OPTIONAL_METRICS[name]
    if not extras.is_installed(metric.extra):
        pytest.skip(f"needs the {metric.extra} extra")
    return {key: value for key, (value, _) in metric.tally(stems, np.float32(output), delay_samples).items()}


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
        for stem, samples in {"mixture": target, "target": target, "partner": 0 * target}.items():
            soundfile.write(tmp_path / f"items/a/{stem}.wav", samples, RATE, subtype="FLOAT")
        return Stems(open_build(tmp_path)[0])

    return make


@pytest.mark.parametrize("narrowband", [False, True])
def test_a_clips_stoi_is_the_librarys(clips, narrowband):
    stoi = pytest.importorskip("pystoi").stoi
    item = next(item for item in clips if item.narrowband == narrowband)
    target, output = item.audio("target"), item.audio("mixture")
    theirs = {"stoi": stoi(target, output, RATE), "estoi": stoi(target, output, RATE, extended=True)}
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
    ceiling = {"pesq": 4.644, "stoi": 1, "estoi": 1}
    halfway = {key: (ceiling[key] + floor) / 2 for key, floor in FLOORS[name].items()}
    assert measure(name, stems, first_half) == pytest.approx(halfway, abs=0.02)


def test_more_utterances_than_pesq_has_room_for(stems_of):
    time_s = np.arange(30 * RATE) / RATE
    bursts = np.random.default_rng(0).normal(0, 0.1, len(time_s)) * (time_s % 0.46 < 0.23)
    assert measure("pesq", stems_of(bursts), bursts)["pesq"] == pytest.approx(4.644, abs=0.01)


def test_estoi_repeats_and_leaves_the_callers_random_state(stems_of, voices):
    stems, gated = stems_of(voices[0]), voices[0] * (np.arange(4 * RATE) < 2 * RATE)
    np.random.seed(1)
    first, drawn = measure("stoi", stems, gated), np.random.random()
    assert measure("stoi", stems, gated) == first
    assert drawn == np.random.RandomState(1).random()


def test_the_tail_that_a_delayed_system_has_not_put_out_does_not_count(stems_of, voices):
    output = voices[0] * (np.arange(4 * RATE) < 3 * RATE)
    assert measure("stoi", stems_of(voices[0]), output, RATE) == pytest.approx({"stoi": 1, "estoi": 1})


@pytest.fixture
def fake(monkeypatch):
    """A choice that needs no extra, with the ids that it has measured."""
    measured = []

    def tally(stems, output, delay_samples):
        measured.append(stems.item.id)
        return {} if stems.item.target_absent else {"pesq": (2 + stems.item.index / 10, 1.0)}

    monkeypatch.setitem(quality.OPTIONAL_METRICS, "fake", quality.OptionalMetric(tally))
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
    assert (len(calls), len(fake)) == (transcribed, 10) and transcribed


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
