"""`build --exclude`: nothing that the other build uses occurs, in any role or under any name."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from support import made_up

from rightvoice import TrainingSet
from rightvoice.builder.exclusion import without_build
from rightvoice.builder.plan import labels
from rightvoice.data_sources.load import load_sources
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError

KINDS = ("speech", "timelines", "rooms", "noise")
RECIPE = """
shares = {measured_room = 1, gain_control = 0}
capture = {table = 1}
quotas = {quiet_target = 0}
background = {noise = 1}
bystander = {tv = 1}
codec = {none = 1}
sample = {noisy = 1}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its rooms are laid out as ReverbDB's: six physical rooms, with two microphones each."""
    folder, rng = tmp_path_factory.mktemp("plenty"), np.random.default_rng(0)
    made_up.write_speech(folder / "speech", readers=16, utterances=6)
    made_up.write_timelines(folder / "timelines", meetings=8, duration_s=120)
    for room, microphone, position in np.ndindex(6, 2, 4):
        path = folder / f"rooms/room{room}/MicID01/SpkID0{position}_20190503_S/0{microphone}/RIR/v00.wav"
        made_up.write_rir(path, rng, 0.2)
    for number in range(24):
        (folder / f"noise/kind{number}").mkdir(parents=True)
        soundfile.write(folder / f"noise/kind{number}/{number}.wav", rng.normal(0, 0.1, 8000 + 16_000 * 60), 16_000)
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


@pytest.fixture(scope="module")
def build(cli, folder):
    def run(name, *more):
        sources = [part for kind in KINDS for part in (f"--{kind}", folder / kind)]
        options = ["--recipe", folder / "recipe.toml", "--no-words", "--jobs", 1, "--out", folder / name]
        return cli("build", "--seed", 1, "--clips", 3, *sources, *options, *more)

    return run


@pytest.fixture(scope="module")
def builds(build, folder):
    """One build, with one clip of its three rendered, and whole."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "QUICK_CLIPS", 1)
        build("quick", "--quick")
        shutil.copytree(folder / "quick", folder / "whole")
        build("whole")
    return open_build(folder / "quick"), open_build(folder / "whole")


def load(folder):
    return load_sources(*(folder / kind for kind in KINDS), need_rooms=True, need_noise=True, assume_yes=False)


def used(build):
    found = set()
    for row in (item.row for item in build):
        found |= {row.timeline.meeting, row.sample.reader, *(voice.reader for voice in row.voices)}
        found |= {each.response.room.partition("/")[0] for each in (*row.voices, *row.background)}
        found |= {file for layer in (*row.background, row.sample.noise) for file in layer.files}
    return found


def on_offer(sources):
    records = (*sources.speech.readers, *sources.timelines.meetings)
    return (
        {each.id for each in records} | {r.place for r in sources.rooms.rooms} | {c.file for c in sources.noise.clips}
    )


def test_nothing_excluded_occurs_even_from_items_that_were_not_rendered(build, builds, folder):
    quick, whole = builds
    result = build("validation", "--exclude", quick.root, "--clips", 6)
    assert result.exit_code == 0, result.stderr
    assert used(quick) < used(whole) and not used(whole) & used(open_build(folder / "validation"))
    assert f"Left without build {whole.id}: " in result.stderr and "5 of 8 meetings" in result.stderr
    assert on_offer(without_build(load(folder), quick)) == on_offer(load(folder)) - used(whole)


def test_copies_under_other_names_are_known(builds, folder, tmp_path):
    for kind in KINDS:
        shutil.copytree(folder / kind, tmp_path / kind)
    for path in [path for kind in ("speech", "rooms", "noise") for path in (tmp_path / kind).iterdir()]:
        for clip in path.glob("?*.wav") if path.parent.name == "noise" else ():
            clip.rename(clip.with_name(f"x{clip.name}"))
        path.rename(path.with_name(f"x{path.name}"))
    left = {name.replace("x", "") for name in on_offer(without_build(load(tmp_path), builds[0]))}
    assert left == on_offer(load(folder)) - used(builds[1])


def test_other_audio_under_the_same_names_is_known(builds, folder, tmp_path):
    """As LibriTTS-R has LibriSpeech's readers, and as a corpus has its clips after conversion."""
    sources = load(folder)
    clips = tuple(replace(clip, file=f"flac/{clip.file[:-4]}.flac") for clip in sources.noise.clips)
    moved = replace(
        sources,
        speech=replace(sources.speech, name="restored", root=tmp_path),
        rooms=replace(sources.rooms, root=tmp_path),
        noise=replace(sources.noise, root=tmp_path, clips=clips),
    )
    left = {name.removeprefix("flac/").replace(".flac", ".wav") for name in on_offer(without_build(moved, builds[0]))}
    assert left == on_offer(sources) - used(builds[1])


def test_builds_of_the_first_release_have_no_list(builds, folder, tmp_path):
    sources = load(folder)
    quick, whole = (shutil.copytree(each.root, tmp_path / each.root.name) for each in builds)
    for old in (quick, whole):
        selection = json.loads((old / "selection.json").read_text())
        del selection["uses"]
        (old / "selection.json").write_text(json.dumps(selection))
    assert on_offer(without_build(sources, open_build(whole))) == on_offer(sources) - used(builds[1])
    with pytest.raises(RightVoiceError, match="did not list what its other items use"):
        without_build(sources, open_build(quick))


def test_sources_with_nothing_left_are_refused(made_up_build, cli, flags, tmp_path):
    result = cli("build", "--seed", 2, *flags, "--exclude", made_up_build.root, "--out", tmp_path / "out")
    assert result.exit_code == 2 and "0 of 4 readers" in result.stderr and "--speech" in result.stderr


def test_nothing_excluded_occurs_in_training_examples(builds, folder, capsys, monkeypatch, tmp_path):
    """Every plan has two talkers, a bystander, a measured room, and noise in the mixture and in the enrollment."""

    def drawn(**exclude):
        sources = {kind: folder / kind for kind in KINDS}
        maker = TrainingSet(seed=1, recipe=folder / "recipe.toml", jobs=1, **sources, **exclude)._maker
        return used(SimpleNamespace(row=maker.plan(index)) for index in range(200))

    quick, whole = builds
    assert drawn() == on_offer(load(folder)) > used(whole)
    assert drawn(exclude=quick) == drawn(exclude=[str(whole.root)]) == on_offer(load(folder)) - used(whole)
    assert f"Left without build {whole.id}: " in capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    shutil.copytree(quick.root, "rightvoice-set")
    assert drawn() == on_offer(load(folder)) - used(whole)
    assert "pass exclude=()" in capsys.readouterr().err
    assert drawn(exclude=()) == on_offer(load(folder))


def test_of_a_default_set_made_elsewhere_the_readers_are_kept_out_of_training(builds, folder, tmp_path, monkeypatch):
    item = builds[1][0]
    shutil.copytree(item.folder, tmp_path / "items/one")
    (tmp_path / "manifest.jsonl").write_text(json.dumps({"id": "one", "target_reader": item.target_reader}))
    monkeypatch.setenv("RIGHTVOICE_BUILD", str(tmp_path))
    data = TrainingSet(seed=1, recipe=folder / "recipe.toml", jobs=1, **{kind: folder / kind for kind in KINDS})
    left = data._maker._materials.speech.readers
    assert len(left) == 15 and item.target_reader not in left
