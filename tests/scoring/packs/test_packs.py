"""`pack` and `unpack`, as users run them."""

import dataclasses
import gzip
import json
import shutil
from pathlib import Path

import pytest
import soundfile

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.packs import pack_file
from rightvoice.scoring.packs.packing import pack_scores
from rightvoice.scoring.packs.unpacking import unpack_scores
from rightvoice.scoring.store.folders import list_systems, load_scores, save_scores
from rightvoice.scoring.store.records import SCORER_VERSION, ItemScore, Run, Scores, Signature, is_control
from rightvoice.system_info import SystemInfo


def invented(build, name="net", *, recogniser=None, value=1.0, digest="ab", **run):
    items = {item.id: ItemScore(id=item.id, output_digest=digest, tallies={"si_sdr": (value, 1.0)}) for item in build}
    fields = {"device": None, "scope": "full", "delay_samples": 0, "gain_db": 0.0} | run
    signature = Signature(build.id, SCORER_VERSION, recogniser, {})
    return Scores(Run(format_version=1, system=name, signature=signature, **fields), items)


def other_samples(**changes):
    def edit(pack):
        pack["audio"]["clip-0003"] = "0"
        for name, change in changes.items():
            pack["measured"]["clip-0003"][name] += change

    return edit


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.fixture
def here(tmp_path):
    return tmp_path / "deep" / "here"


@pytest.fixture
def packed(speech_build, tmp_path):
    """Packs invented scores. `edit` may change the JSON in place."""

    def pack(name="net", *, build=speech_build, edit=None, **options):
        save_scores(tmp_path / "there", invented(build, name, **options))
        path = tmp_path / "a.rvpack"
        pack_scores(build, tmp_path / "there", name, path)
        if edit:
            edit(data := json.loads(gzip.decompress(path.read_bytes())))
            path.write_bytes(gzip.compress(json.dumps(data, separators=(",", ":")).encode()))
        return path

    return pack


@pytest.fixture
def unpack(cli, speech_build, here):
    return lambda path, *more: cli("unpack", path, "--build", speech_build.root, "--scores", here, *more)


def test_figures_are_the_same_after_the_journey(cli, toy, write_outputs, tmp_path, here):
    outputs = write_outputs(lambda item: item.audio("target") + 0.1 * item.audio("partner"))
    copy = shutil.copytree(toy.root, tmp_path / "copy", ignore=shutil.ignore_patterns("scores"))
    theirs, ours = ("--build", toy.root, "--scores", tmp_path / "there"), ("--build", copy, "--scores", here)
    assert cli("score", *theirs, "--system", "net", "--outputs", outputs, "--no-words", "--jobs", 1).exit_code == 0
    report = ("report", "--json", "--jobs", 1, "--system", "net", "--require", "si_sdr>=3")
    expected = cli(*report, *theirs)
    for name in list_systems(tmp_path / "there"):
        assert cli("pack", *theirs, "--system", name, "--out", tmp_path / "a.rvpack").exit_code == 0
        assert cli("unpack", tmp_path / "a.rvpack", *ours).exit_code == 0

    assert json.loads(cli(*report, *ours).stdout) == json.loads(expected.stdout)
    verdicts = [json.loads(cli("compare", "mixture", "net", "--json", *side).stdout) for side in (theirs, ours)]
    assert verdicts[0] == verdicts[1]
    assert cli("listen", *ours, "--system", "net", "--count", 1).exit_code == 0

    stem = copy / "items" / "toy-0" / "partner.wav"
    soundfile.write(stem, soundfile.read(stem)[0] / 2, 16_000)
    assert cli("unpack", tmp_path / "a.rvpack", *ours).exit_code == 2


@pytest.mark.parametrize(
    "folder", ["/home/secret/nets", "C:\\Users\\Jo secret", "~/secret", "../../secret", "file:///secret"]
)
def test_no_path_is_packed(packed, folder):
    info = SystemInfo(
        name=f"onnx:{folder}/v2.onnx",
        description=f"Weights at {folder}/v2.onnx",
        failures={"clip-0000": "Traceback in secret.py"},
        digests={f"model={folder}/v2.onnx": "ff"},
    )
    warnings = (f"Odd files ('{folder}/a.wav').",)
    text = gzip.decompress(packed(info=info, warnings=warnings, outputs=folder, work_id="secret").read_bytes()).decode()
    assert "secret" not in text
    assert "Weights at v2.onnx" in text and "Odd files" in text


def test_the_errors_that_format_1_quoted_are_not_packed(speech_build, tmp_path):
    scores = invented(speech_build, warnings=("Partial: 1 items have no output: secret.py failed.",))
    del scores.items["clip-0000"]
    save_scores(tmp_path, scores)
    assert pack_scores(speech_build, tmp_path, "net", tmp_path / "a.rvpack").run.warnings == ()


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda pack: pack["run"]["signature"].update(build_id="feed"), "of build feed"),
        (lambda pack: pack["run"]["signature"].update(scorer_version=99), "Upgrade"),
        (other_samples(input_level_db=1.0), "audio differs in 1 of 30 items (clip-0003)"),
        (other_samples(rt60_s=0.05), "audio differs in 1 of 30 items (clip-0003)"),
        (lambda pack: (other_samples()(pack), pack.pop("measured")), "audio differs in 1 of 30 items (clip-0003)"),
        (lambda pack: pack.update(format_version=2, run=[], items=3), "format 2 is newer"),
        (lambda pack: pack["run"].update(format_version=9), "format 9 is newer"),
        (lambda pack: pack["items"].append(pack["items"][0]), "repeated"),
        (
            lambda pack: (
                pack["items"].append({"id": "../x", "output_digest": ""}),
                pack["audio"].update({"../x": ""}),
            ),
            "lacks",
        ),
        (lambda pack: pack["items"][0].update(tallies={"si_sdr": [1e300, 1]}), "a number"),
        (lambda pack: pack["items"][0].update(tallies={"failure_rate": [7, 1]}), "failure_rate of clip-0000"),
        (lambda pack: pack["items"][0].update(tallies={"si_sdr": [90, 1]}), "si_sdr of clip-0000"),
        (lambda pack: pack["items"][0].update(tallies={"leak_events_per_min": [-3, 1]}), "a number"),
        (lambda pack: pack["items"][0].update(tallies={"leak_events_per_min": [3, 1e-300]}), "a number"),
        (lambda pack: pack["items"][0].update(parts={"elapsed": {"a": {"target_lost_rate": [1, -2]}}}), "a number"),
        (lambda pack: pack["items"][0].update(observations={"onset_delay_ms": [1e9]}), "a number"),
        (lambda pack: pack["items"][0].update(tallies=3), "damaged"),
        (lambda pack: pack["run"].update(system="a\x1b[2J"), "no usable name"),
        (lambda pack: pack["run"].update(system="oracle"), "control's name"),
    ],
)
def test_a_pack_that_differs_is_refused_and_leaves_nothing(packed, unpack, here, edit, said):
    result = unpack(packed(edit=edit))
    assert (result.exit_code, here.exists()) == (2, False)
    assert said in result.stderr


@pytest.mark.parametrize(
    ("edit", "warnings"), [(None, 0), (other_samples(), 1), (other_samples(input_level_db=0.11), 1)]
)
def test_samples_that_are_only_rounded_otherwise_are_accepted_with_a_warning(packed, unpack, here, edit, warnings):
    path = packed(edit=edit)
    result = unpack(path)
    assert (result.exit_code, result.output.count("rounded otherwise")) == (0, warnings)
    assert sum("another kind of CPU" in text for text in load_scores(here, "net").run.warnings) == warnings
    assert "here already" in unpack(path).output


def test_a_pack_of_an_earlier_scorer_keeps_its_own_signature(packed, unpack, here, speech_build, tmp_path):
    save_scores(here, invented(speech_build, "mine"))
    result = unpack(packed(edit=lambda pack: pack["run"]["signature"].update(scorer_version=2)))
    assert result.exit_code == 0 and f"scorer is 2 against {SCORER_VERSION}" in " ".join(result.stderr.split())
    assert pack_scores(speech_build, here, "net", tmp_path / "again.rvpack").run.signature.scorer_version == 2


def test_a_small_file_of_millions_of_items_is_refused_before_they_are_decoded(packed, unpack):
    path, item = packed(), b'{"id":"a","output_digest":""},'
    data = gzip.decompress(path.read_bytes()).replace(b'"items":[', b'"items":[' + item * 1_000_000)
    path.write_bytes(gzip.compress(data, 1))
    assert "more entries than any pack" in unpack(path).stderr


def test_format_1_gets_the_flags_that_it_held_as_sentences(speech_build, here):
    said = "The outputs keep under 5 s of speech to calibrate on, so they are taken at 0 dB and with no delay."
    save_scores(here, invented(speech_build, warnings=(said,)))
    assert load_scores(here, "net").run.flags == ("uncalibrated",)


def test_a_system_that_an_earlier_release_let_have_a_controls_name_is_kept(cli, speech_build, here):
    theirs = save_scores(here, invented(speech_build, "ideal-mask"))
    result = cli("score", "--build", speech_build.root, "--scores", here, "--system", "ideal-mask", "--no-words")
    assert "a system of yours" in result.stderr
    assert load_scores(here, "ideal-mask") == theirs and not is_control(theirs)


def test_bad_files_get_an_error(packed, unpack, here, monkeypatch):
    path = packed()
    whole = path.read_bytes()
    monkeypatch.setattr(pack_file, "LARGEST_MB", 1)
    for data, said in [
        (b"", "not a pack"),
        (b"RIFF", "not a pack"),
        (gzip.compress(b"{}"), "not a pack"),
        (whole[:-4], "cut short"),
        (whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], "damaged"),
        (gzip.compress(b'{"a":' + b"[" * 100_000), "damaged"),
        (gzip.compress(bytes(2**21)), "over 1 MB"),
    ]:
        path.write_bytes(data)
        assert said in unpack(path).stderr
    assert "no such file" in unpack(here / "none").stderr
    assert not here.exists()


@pytest.mark.parametrize("name", ["../../up", "..", "a/b", "report.html", "_listen"])
def test_a_pack_cannot_lead_outside_its_folder(packed, unpack, here, tmp_path, name):
    path = packed(edit=lambda pack: pack["run"].update(system=name, outputs="../../../there", work_id="/../../x"))
    before = files_in(tmp_path)
    assert unpack(path).exit_code == 0
    new = files_in(tmp_path).keys() - before.keys()
    assert {(file.parents[1], file.name) for file in new} == {(here, "run.json"), (here, "items.jsonl")}
    run = load_scores(here, name).run
    assert (run.outputs, run.work_id) == (None, None)


def test_a_system_is_replaced_only_when_asked(packed, unpack, here, speech_build):
    save_scores(here, invented(speech_build, value=7.0))
    (kept := here / "net" / "work" / "costly").parent.mkdir()
    kept.touch()
    path, before = packed(), files_in(here)
    assert "--overwrite" in unpack(path).stderr
    assert files_in(here) == before
    assert unpack(path, "--system", "theirs").exit_code == unpack(path, "--overwrite").exit_code == 0
    assert load_scores(here, "net").items == load_scores(here, "theirs").items
    assert kept.exists()
    assert "here already" in unpack(path).stderr
    for name in ("Mixture", "ideal-mask"):
        assert "control's name" in unpack(path, "--system", name, "--overwrite").stderr


def test_an_interrupted_replacement_leaves_the_old_scores(packed, here, speech_build, monkeypatch):
    old, path, move = save_scores(here, invented(speech_build, value=7.0)), packed(), Path.replace

    def interrupted(source, target):
        if target == here / "net" / "run.json":
            raise KeyboardInterrupt
        return move(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        unpack_scores(speech_build, here, path, overwrite=True)
    assert load_scores(here, "net") == old
    assert [folder.name for folder in here.iterdir()] == ["net"]


def test_a_controls_words_take_the_place_of_none(packed, unpack, here, speech_build):
    save_scores(here, invented(speech_build, "mixture", digest="control"))
    path = packed("mixture", digest="control", recogniser="base")
    assert "Leave --system out" in unpack(path, "--system", "mine").stderr
    assert "replace" in unpack(path).stderr
    assert load_scores(here, "mixture").run.signature.recogniser == "base"
    assert unpack(packed("mixture", digest="control", recogniser="tiny")).exit_code == 2


def test_another_recogniser_is_taken_and_told_of(packed, unpack, here, speech_build):
    save_scores(here, invented(speech_build, "mine", recogniser="small"))
    result = unpack(packed(recogniser="base"))
    assert result.exit_code == 0
    assert "not be ranked beside mine: its recogniser is base against small" in " ".join(result.stderr.split())


def test_packs_go_between_a_quick_build_and_the_full_one(packed, speech_build, tmp_path):
    items = tuple(dataclasses.replace(item, quick=item.index < 10) for item in speech_build)
    full = dataclasses.replace(speech_build, items=items)
    quick = dataclasses.replace(full, items=tuple(full.select(quick=True)), partial=True)

    down = unpack_scores(quick, tmp_path / "quick", packed(build=full))
    assert (down.scores.run.scope, len(down.scores.items), down.scores.run.missing) == ("quick", 16, ())
    assert "14 items" in down.notes[0]
    save_scores(tmp_path / "full", invented(full, "mine"))
    up = unpack_scores(full, tmp_path / "full", packed(build=quick, scope="quick"))
    assert up.scores == down.scores
    assert "report --quick" in up.notes[0]


def test_packing_again_gives_the_same_bytes_and_spares_other_files(packed, speech_build, tmp_path):
    assert packed().read_bytes() == packed().read_bytes()
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RightVoiceError, match="did not write it"):
        pack_scores(speech_build, tmp_path / "there", "net", notes)
    assert notes.read_text() == "mine"
