"""Saving, resuming, sharding and publishing."""

import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from support.planted_changes import leaky

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs import find
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.outputs.read import decode
from rightvoice.scoring.pipeline.calibrate import apply_calibration
from rightvoice.scoring.pipeline.measure import score_array
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.util import jobs, store
from rightvoice.util.jobs import Shard, Workers


def test_what_is_returned_is_what_is_stored(score, write_outputs, root):
    folder = write_outputs(leaky)
    scores = score(folder)
    assert scores == folders.load_scores(root, "mine")
    assert (len(scores.items), scores.run.scope, scores.run.missing) == (10, "full", ())
    assert folders.outputs_folder(root, scores.run) == folder


def test_one_array_scores_as_its_file_does(score, write_outputs, build):
    def late_and_quiet(item):
        return np.pad(leaky(item), (100, 0)) / 10

    folder = write_outputs(late_and_quiet)
    scores = score(folder)
    assert (scores.run.delay_samples, scores.run.gain_db) == (100, pytest.approx(-20, abs=0.05))
    item, gain_db = build[0], scores.run.gain_db
    alone = score_array(item, late_and_quiet(item), gain_db=gain_db)
    assert alone.tallies == scores.items[item.id].tallies
    assert np.allclose(
        apply_calibration(decode(folder / f"{item.id}.wav", None, None).at_16k(), len(leaky(item)), 100, -20),
        leaky(item),
        atol=1e-6,
    )


@pytest.mark.parametrize("settled_ns", [0, 10**15], ids=["digests remembered", "files hashed"])
def test_only_a_changed_output_is_scored_again_whatever_its_timestamp(
    score, write_outputs, scored, monkeypatch, settled_ns
):
    monkeypatch.setattr(store, "_SETTLED_NS", settled_ns)
    folder = write_outputs(leaky)
    before = score(folder)
    path = folder / "toy-3.wav"
    stat = path.stat()
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(20_000))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    scored.clear()
    after = score(folder)
    assert scored == ["toy-3"]
    assert after.items["toy-3"].tallies["si_sdr"] < before.items["toy-3"].tallies["si_sdr"]


def test_an_interrupted_scoring_resumes_past_a_damaged_result(score, write_outputs, scored, root):
    folder = write_outputs(leaky)
    whole = score(folder)
    damaged, *lost = sorted(root.glob("mine/work/items-*/*.json"))[:3]
    damaged.write_bytes(damaged.read_bytes()[:40])
    for path in lost:
        path.unlink()
    (root / "mine" / "run.json").write_text("{")
    scored.clear()
    assert score(folder) == whole
    assert len(scored) == 3


def test_a_used_folder_scores_as_a_fresh_one_and_old_results_do_not_pile_up(score, write_outputs, root):
    for gain_db in (0, 0.2, 0.4):
        folder = write_outputs(lambda item, gain_db=gain_db: leaky(item) * 10 ** (gain_db / 20))
        used = score(folder)
    fresh = score(folder, name="fresh")
    assert (used.items, used.run.gain_db) == (fresh.items, fresh.run.gain_db)
    assert len(list(root.glob("mine/work/items-*/*"))) == 10


def test_a_gain_that_moves_by_a_hair_has_nothing_else_scored_again(score, write_outputs, scored, build):
    score(write_outputs(leaky))
    scored.clear()
    assert score(write_outputs(lambda item: leaky(item) * 1.003, items=[build[1]])).run.gain_db == 0
    assert scored == ["toy-1"]


def test_an_output_is_decoded_twice_whatever_is_measured(score, write_outputs, recogniser, monkeypatch):
    decoded, decode = Counter(), find.decode
    monkeypatch.setattr(find, "decode", lambda path, *more: decoded.update([path]) or decode(path, *more))
    folder = write_outputs(leaky)
    for _ in range(2):
        assert "false_barge_ins_per_min" in score(folder, recogniser=recogniser).items["toy-0"].tallies
        assert list(decoded.values()) == [2] * 10


def test_quick_never_discards_full(score, write_outputs, scored, build):
    folder = write_outputs(leaky)
    full = score(folder)
    assert score(folder, quick=True) == full
    for item in build.items[::2]:
        (folder / f"{item.id}.wav").unlink()
    assert score(folder, quick=True) == full
    assert len(scored) == 10


def test_a_quick_scoring_of_new_outputs_is_not_mixed_with_the_old(score, write_outputs, scored, build):
    old = write_outputs(leaky)
    full = score(old)
    quick = score(write_outputs(name="new", items=build.select(quick=True)), quick=True)
    assert (quick.run.scope, len(quick.items)) == ("quick", 5)
    scored.clear()
    assert score(old) == full
    assert len(scored) == 5


def test_full_after_quick_scores_only_the_rest(score, write_outputs, scored):
    folder = write_outputs(leaky)
    score(folder, quick=True)
    assert len(score(folder).items) == len(scored) == 10


def test_shards_at_once_make_the_same_whole(score, write_outputs, root):
    folder = write_outputs(lambda item: np.pad(leaky(item), (7, 0)) / 3)
    alone = score(folder, name="alone")
    first = score(folder, shard=Shard(1, 3))
    assert (len(first.items), len(first.run.missing)) == (4, 6)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda number: score(folder, shard=Shard(number, 3)), (2, 3)))
    whole = folders.load_scores(root, "mine")
    assert whole.items == alone.items
    assert (whole.run.missing, whole.run.warnings) == ((), alone.run.warnings)


def test_scores_do_not_depend_on_the_worker_count(score, write_outputs, monkeypatch):
    monkeypatch.setattr(jobs, "_WORTH_WORKERS_S", 0)
    folder = write_outputs(leaky)
    assert score(folder, name="two", jobs=2).items == score(folder, name="one").items


def test_missing_is_never_silence(score, write_outputs):
    folder = write_outputs(leaky)
    score(folder)
    (folder / "toy-9.wav").unlink()
    with pytest.raises(RightVoiceError, match="missing: toy-9"):
        score(folder)
    partial = score(folder, allow_missing=True)
    assert partial.run.missing == ("toy-9",) and "toy-9" not in partial.items
    assert partial.run.warnings[0].startswith("Partial")


def test_a_refusal_leaves_earlier_scores_alone(score, write_outputs, root):
    folder = write_outputs(leaky)
    before = score(folder)
    soundfile.write(folder / "toy-0.wav", np.full(96_000, np.nan), 16_000, subtype="FLOAT")
    with pytest.raises(RightVoiceError, match=r"toy-0\.wav"):
        score(folder, allow_missing=True)
    assert folders.load_scores(root, "mine") == before


def test_empty_outputs_are_silent_and_take_the_floor(score, write_outputs, pooled):
    scores = score(write_outputs(lambda item: np.zeros(0)))
    assert [pooled(scores, key) for key in ("si_sdr", "absent_silent_rate", "target_lost_rate")] == [-30, 1, 1]
    assert "10 of 10 outputs are empty, and count as silence." in scores.run.warnings


def test_a_given_gain_cannot_hide_leaks_unremarked(score, write_outputs):
    run = score(write_outputs(leaky), gain_db=40.0).run
    assert run.gain_db == 40 and any("where the outputs show 0 samples and 0" in warning for warning in run.warnings)


@pytest.mark.parametrize("options", [{"gain_db": float("nan")}, {"delay_samples": 16_001}])
def test_impossible_calibrations(score, write_outputs, options):
    with pytest.raises(RightVoiceError, match="--"):
        score(write_outputs(), **options)


def test_a_function_is_called_once_per_item(build, root):
    calls = []
    outputs = FunctionOutputs(lambda item: calls.append(item.id) or leaky(item))
    scores = score_system(build, "f", outputs, ScoreOptions(words=False, scores_dir=root), Workers(jobs=1))
    assert calls == list(scores.items)
    assert not list(root.rglob("*.wav"))


@pytest.mark.parametrize("name", ["<script>", "a/b", "..", "../x", "con", "report.html", "ü" * 300])
def test_a_name_stays_text_inside_the_scores_folder(score, write_outputs, root, name):
    score(write_outputs(), name=name, quick=True)
    assert folders.list_systems(root) == [name]
    assert [path.parent.parent for path in root.parent.rglob("run.json")] == [root]


def test_names_that_look_alike_keep_their_own_folders(root):
    assert len({folders.system_folder(root, name) for name in ("a/b", "a b", "a-b", "a\\b")}) == 4
    assert folders.system_folder(root, "a-b") == root / "a-b"
    with pytest.raises(RightVoiceError):
        folders.system_folder(root, "a\nb")


def test_a_folder_of_another_name_or_a_later_release_is_not_overwritten(score, write_outputs, root):
    folder = write_outputs()
    score(folder)
    shutil.copytree(root / "mine", root / "copy")
    with pytest.raises(RightVoiceError, match="scores of 'mine'"):
        score(folder, name="copy")
    (root / "mine" / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(RightVoiceError, match="Upgrade"):
        score(folder)


def test_outputs_under_the_set_need_no_flag(cli, toy, write_outputs, tmp_path):
    copy = shutil.copytree(toy.root, tmp_path / "set", ignore=shutil.ignore_patterns("scores"))
    shutil.copytree(write_outputs(leaky), copy / "outputs" / "mine")
    assert cli("score", "--build", copy, "--system", "mine", "--no-words", "--jobs", 1).exit_code == 0
    assert len(folders.load_scores(copy / "scores", "mine").items) == 10


def test_an_abstention_is_empty_output_and_an_error_is_missing(score, write_outputs, build):
    folder = write_outputs(leaky, items=build.items[2:])
    statuses = [("toy-0", "error"), ("toy-0", "abstained"), ("toy-1", "abstained"), ("toy-1", "error")]
    lines = [{"run": "start"}, *({"id": key, "status": status} for key, status in [*statuses, ("toy-2", "abstained")])]
    (folder / "runs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"id": "toy-1", "sta')
    scores = score(folder, allow_missing=True)
    assert scores.run.missing == ("toy-1",)
    assert [item.id for item in scores.items.values() if item.empty] == ["toy-0", "toy-2"]


def test_outputs_may_be_links_and_one_that_leads_nowhere_is_named(score, build, tmp_path, pooled):
    (folder := tmp_path / "links").mkdir()
    for item in build:
        (folder / f"{item.id}.wav").symlink_to(item.path("mixture"))
    assert pooled(score(folder), "si_sdr_improvement") == 0
    (folder / "toy-4.wav").unlink()
    (folder / "toy-4.wav").symlink_to(tmp_path / "gone.wav")
    with pytest.raises(RightVoiceError, match=r"toy-4\.wav: it is a link to .*gone\.wav"):
        score(folder)


def test_the_command(cli, toy, write_outputs, root):
    common = ["score", "--build", toy.root, "--scores", root, "--no-words", "--jobs", 1]
    control = cli(*common, "--system", "oracle")
    assert control.exit_code == 0 and "1.000" in control.stdout
    assert folders.load_scores(root, "oracle").items["toy-0"].tallies["si_sdr"] == (50, 1)
    folder = write_outputs(leaky)
    claimed = cli(*common, "--system", "Oracle", "--outputs", folder)
    assert claimed.exit_code == 2 and "control's name" in claimed.stderr
    assert "--outputs" in cli(*common, "--system", "mine").stderr
    (folder / "system.json").write_text(json.dumps({"name": "mine", "licence": "MIT"}))
    assert cli(*common, "--system", "mine", "--outputs", folder, "--no-sample").exit_code == 0
    info = folders.load_scores(root, "mine").run.info
    assert (info.licence, info.uses_sample) == ("MIT", False)
