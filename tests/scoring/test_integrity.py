"""A score is of these stems, these outputs and this build, or it is refused."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from scipy import signal

from rightvoice.audio import resample, resample_output
from rightvoice.dataset import items
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.si_sdr import si_sdr
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.check import check_outputs
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs
from rightvoice.scoring.outputs.read import decode
from rightvoice.scoring.outputs.remarks import describe_copies
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import ItemScore, Scores, Signature
from rightvoice.scoring.store.stems import SCORED_STEMS, why_stale
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.systems.run.output_folder import Owner
from rightvoice.util import store
from rightvoice.util.files import digest, file_digest, read_json
from rightvoice.util.jobs import Workers


def leaky(item):
    return item.audio("target") + 0.2 * item.audio("partner")


@pytest.fixture
def score(tmp_path):
    def run(build, outputs, name="mine"):
        options = ScoreOptions(words=False, scores_dir=tmp_path / "scores")
        return score_system(build, name, outputs, options, Workers(1))

    return run


@pytest.fixture
def own(speech_build, tmp_path):
    """Three clips of a build of ours, in files that a test may change."""
    chosen = [item for item in speech_build if item.kind == "clip" and not item.target_absent][:3]
    copies = [dataclasses.replace(one, folder=shutil.copytree(one.folder, tmp_path / one.id)) for one in chosen]
    return dataclasses.replace(speech_build, items=tuple(copies))


@pytest.fixture
def foreign(toy, tmp_path):
    return open_build(shutil.copytree(toy.root, tmp_path / "set"))


def silence_a_second(path):
    samples, rate = soundfile.read(path, dtype="int16")
    loudest = int(np.abs(samples).argmax())
    samples[max(0, loudest - 8_000) : loudest + 8_000] = 0
    soundfile.write(path, samples, rate)


@pytest.mark.parametrize("settled_ns", [0, 10**15], ids=["checks remembered", "files hashed"])
@pytest.mark.parametrize("stem", ["mixture", "target", "partner", "target_early"])
def test_an_overwritten_stem_is_refused_and_leaves_no_score(own, score, write_outputs, monkeypatch, settled_ns, stem):
    monkeypatch.setattr(store, "_SETTLED_NS", settled_ns)
    outputs, path = FolderOutputs(write_outputs(leaky, items=own)), own[1].path(stem)
    before, whole = score(own, outputs), path.read_bytes()
    silence_a_second(path)
    for name in ("mine", "new"):
        with pytest.raises(RightVoiceError, match="differ from the manifest") as refusal:
            score(own, outputs, name)
        assert refusal.value.subject == str(path)
    path.write_bytes(whole)
    assert score(own, outputs, "new").items == before.items


def test_a_stem_overwritten_while_scoring_is_refused(own, score, monkeypatch):
    monkeypatch.setattr(store, "_SETTLED_NS", 0)

    def careless(item):
        silence_a_second(item.path("target"))
        return item.audio("mixture")

    with pytest.raises(RightVoiceError, match=r"target\.wav: its samples differ"):
        score(own, FunctionOutputs(careless))


def test_a_stem_is_hashed_once_for_all_systems(own, score, write_outputs, monkeypatch):
    monkeypatch.setattr(store, "_SETTLED_NS", 0)
    if not store.stamp_of(own[0].path("target")):
        pytest.skip("this file system keeps no fine times")
    outputs, hashed, pcm_hash = FolderOutputs(write_outputs(leaky, items=own)), [], items.pcm_hash
    monkeypatch.setattr(items, "pcm_hash", lambda pcm: hashed.append(1) or pcm_hash(pcm))
    score(own, outputs)
    first = len(hashed)
    score(own, outputs, "another")
    # One file in a hundred has a time that looks coarse, and is hashed whenever it is read.
    assert first >= 12 and len(hashed) - first < 12


def test_reading_checks_the_samples_and_not_their_container(own):
    item, path = own[0], own[0].path("sample")
    samples, whole = item.audio("sample"), path.read_bytes()
    soundfile.write(path, samples, 16_000, subtype="FLOAT")
    assert np.array_equal(item.audio("sample"), samples)
    for spoil in (lambda: path.write_bytes(whole[:-2_000]), lambda: soundfile.write(path, samples, 8_000)):
        spoil()
        with pytest.raises(RightVoiceError, match=r"sample\.wav: (its samples differ|it is cut off)"):
            item.audio("sample")


def test_a_foreign_set_whose_partner_changed_is_scored_again(foreign, score, write_outputs, capsys):
    outputs = FolderOutputs(write_outputs(leaky))
    before = score(foreign, outputs)
    shutil.copy(foreign[1].path("sample"), foreign[0].path("partner"))
    changed = open_build(foreign.root)
    after = score(changed, outputs)
    assert after.items == score(changed, outputs, "fresh").items != before.items
    assert changed.id == foreign.id and why_stale(changed, None, before) and not why_stale(changed, None, after)
    assert "stems have changed" in capsys.readouterr().err


@pytest.mark.parametrize("stem", ["sample", "others"])
def test_scores_rest_on_the_stems_that_only_some_metrics_read(foreign, score, write_outputs, stem):
    scores = score(foreign, FolderOutputs(write_outputs(leaky)))
    shutil.copy(foreign[1].path(stem), foreign[0].path(stem))
    assert "in 1 item (toy-0)" in why_stale(open_build(foreign.root), None, scores)


def test_scores_are_stale_once_the_end_of_a_foreign_mixture_has_changed(foreign, score, write_outputs, cli, tmp_path):
    scores, root = score(foreign, FolderOutputs(write_outputs(leaky))), tmp_path / "scores"
    stems = {f"{one.id}/{stem}": file_digest(one.path(stem)) for one in foreign for stem in SCORED_STEMS[:3]}
    signature = Signature(foreign.id, 2, None, {"stems": digest(stems, length=10)})
    by_scorer_2 = Scores(replace(scores.run, signature=signature), {})
    assert not why_stale(foreign, root, scores) and not why_stale(foreign, root, by_scorer_2)

    samples, rate = soundfile.read(foreign[3].path("mixture"), dtype="int16")
    soundfile.write(foreign[3].path("mixture"), samples * (np.arange(len(samples)) < 5 * rate), rate)
    changed = open_build(foreign.root)
    assert changed.id == foreign.id and why_stale(changed, root, by_scorer_2)
    packed = cli("pack", "--build", changed.root, "--scores", root, "--system", "mine", "--out", tmp_path / "a.rvpack")
    assert packed.exit_code == 2 and "in 1 item (toy-3)" in packed.stderr


@pytest.mark.parametrize("name", ["run.json", "items.jsonl"])
def test_a_users_file_in_the_systems_folder_is_not_replaced(toy, score, write_outputs, tmp_path, name):
    (theirs := tmp_path / "scores" / "mine" / name).parent.mkdir(parents=True)
    theirs.write_text('{"epochs": 40}')
    for _ in range(2):
        with pytest.raises(RightVoiceError, match="did not write it"):
            score(toy, FolderOutputs(write_outputs()))
    assert theirs.read_text() == '{"epochs": 40}'


def test_a_foreign_set_keeps_the_id_that_the_release_gave_it(tmp_path):
    (tmp_path / "items/a").mkdir(parents=True)
    (tmp_path / "manifest.jsonl").write_text('{"id": "a"}\n')
    for step, stem in enumerate(("mixture", "target", "partner"), 1):
        soundfile.write(tmp_path / f"items/a/{stem}.wav", (np.arange(32_000) * step % 999).astype(np.int16), 16_000)
    assert open_build(tmp_path).id == "elsewhere-db6f3dd879"


def test_a_foreign_manifest_that_lacks_rows_is_remarked_on(foreign, score, write_outputs):
    manifest = foreign.root / "manifest.jsonl"
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[:7]))
    run = score(open_build(foreign.root), FolderOutputs(write_outputs(leaky))).run
    assert any("lists 7 of the 10 folders" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("spoil", "counts"),
    [
        (lambda lines: lines[:20], "20 items, and build_info.json expects 30"),
        (lambda lines: [], "0 items, and build_info.json expects 30"),
        (lambda lines: [lines[1], *lines[1:]], "29 items in 30 rows"),
        (lambda lines: [*lines, lines[0]], "30 items in 31 rows"),
    ],
)
def test_a_manifest_that_is_not_whole_is_refused(speech_build, tmp_path, cli, spoil, counts):
    shutil.copy(speech_build.root / "build_info.json", tmp_path)
    lines = (speech_build.root / "manifest.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "manifest.jsonl").write_bytes(b"".join(spoil(lines)))
    with pytest.raises(RightVoiceError, match=rf"manifest\.jsonl: it lists {counts}"):
        open_build(tmp_path)
    (tmp_path / "dry").mkdir()
    (tmp_path / "dry/index.json").write_text("{}")
    verified = cli("verify", "--build", tmp_path, "--jobs", 1)
    assert verified.exit_code == 1 and counts in verified.stdout


def test_a_replaced_line_of_scores_is_refused_and_mended(toy, score, write_outputs, tmp_path):
    outputs, root = FolderOutputs(write_outputs(leaky)), tmp_path / "scores"
    scores = score(toy, outputs)
    score(toy, FolderOutputs(write_outputs(name="better")), "better")
    path = root / "mine/items.jsonl"
    lines, better = path.read_bytes().splitlines(), (root / "better/items.jsonl").read_bytes().splitlines()
    for first, message in ((lines[1], "9 items in 10 lines, and run.json expects 10"), (better[0], "was changed")):
        path.write_bytes(b"\n".join([first, *lines[1:]]))
        with pytest.raises(RightVoiceError, match=message):
            folders.load_scores(root, "mine")
    assert score(toy, outputs) == scores
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert folders.load_scores(root, "mine") == scores


def test_deeply_nested_json_is_refused(tmp_path):
    depth = 5_000_000  # Python 3.14 goes on until the stack is full.
    (tmp_path / "deep.json").write_text('{"a": ' + "[" * depth + "]" * depth + "}")
    for kind in (dict, Owner):
        with pytest.raises(RightVoiceError, match=r"deep\.json.*nested too deeply"):
            read_json(tmp_path / "deep.json", kind, "Delete it", newest_format=1)


def test_outputs_that_run_made_on_another_build_are_refused(toy, foreign, score, cli, tmp_path):
    folder = tmp_path / "all/mine"
    assert cli("run", "pitch-gate", "--build", toy.root, "--outputs", folder, "--jobs", 1).exit_code == 0
    assert check_outputs(foreign, FolderOutputs(folder)).count == 10
    shutil.copy(foreign[1].path("target"), foreign[0].path("target"))
    other = open_build(foreign.root)
    for refusing, outputs in ((score, folder), (check_outputs, folder), (score, folder.parent)):
        with pytest.raises(RightVoiceError, match=f"on build {toy.id}, and .* is build {other.id}"):
            refusing(other, FolderOutputs(outputs))


def test_a_copy_of_the_target_is_remarked_on(toy, score, write_outputs):
    def remarks(*arguments):
        return [warning for warning in score(toy, *arguments).run.warnings if "match target.wav" in warning]

    folder = write_outputs(leaky)
    assert remarks(FolderOutputs(folder)) == []
    shutil.copy(toy[4].path("target"), folder / "toy-4.wav")
    assert "1 of 10 outputs" in remarks(FolderOutputs(folder))[0]
    assert "9 of 10 outputs" in remarks(FunctionOutputs(lambda item: np.pad(item.audio("target"), (9, 0)) / 3))[0]
    assert remarks(FunctionOutputs(lambda item: item.audio("target"), control=True), "oracle") == []


@pytest.mark.parametrize(("copies", "flag"), [(1, None), (3, "copies_target")])
def test_the_odd_copy_does_not_put_a_whole_run_in_doubt(copies, flag):
    exact = {"si_sdr": (50, 1), "si_sdr_improvement": (40, 1)}
    scores = [ItemScore(id=str(at), output_digest="", tallies=exact if at < copies else {}) for at in range(40)]
    assert [remark.flag for remark in describe_copies(scores)] == [flag]


@pytest.mark.parametrize(("rate", "shown"), [(8_000, (3_700, 4_100)), (12_000, (5_500, 6_100)), (16_000, None)])
def test_the_outputs_bandwidth_is_shown(speech_build, score, rate, shown):
    clips = [item for item in speech_build if item.kind == "clip" and not item.target_absent]
    wide, narrow = ([item for item in clips if item.narrowband == kind] for kind in (False, True))
    build = dataclasses.replace(speech_build, items=(*wide[:4], narrow[0]))
    scores = score(build, FunctionOutputs(lambda item: resample(resample(leaky(item), 16_000, rate), rate)))
    assert scores.items[narrow[0].id].bandwidth_hz is None
    median_hz = np.median([item.bandwidth_hz for item in scores.items.values() if item.bandwidth_hz])
    assert shown[0] <= median_hz <= shown[1] if shown else median_hz == 8_000
    assert ("bandwidth is about" in json.dumps(make_report(build, [scores]).as_json())) == bool(shown)


@pytest.mark.parametrize("rate", [22_050, 32_000, 44_100, 48_000])
def test_our_resampling_costs_under_half_a_db_at_20_db(tmp_path, rate):
    """White noise is the hard case: 9% of it lies where soxr fades out."""
    target, leak = np.random.default_rng(0).normal(0, 0.1, (2, 32_000)).astype(np.float32)
    output = target + leak / 10
    there = {"ours": resample_output(output, 16_000, rate), "ideal": signal.resample(output, 2 * rate)}
    for samples in there.values():
        soundfile.write(tmp_path / "output.wav", samples, rate, subtype="FLOAT")
        assert si_sdr(decode(tmp_path / "output.wav", None, None).at_16k(), target) > si_sdr(output, target) - 0.5
    assert si_sdr(resample_output(there["ours"], rate), output) > 45
