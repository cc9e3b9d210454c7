"""Exports, read back by the tools they are for."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from rightvoice.systems.export import EXPORTERS


def test_a_flat_export_is_copies_of_the_inputs_and_nothing_else(cli, hums, here):
    for _ in range(2):
        assert cli("export", "--build", hums.root, "--out", "flat").exit_code == 0
    expected = {f"{item.id}_{stem}.wav": item.path(stem) for item in hums for stem in ("mixture", "sample")}
    assert {path.name for path in Path("flat").iterdir()} == set(expected)
    for name, source in expected.items():
        assert Path("flat", name).read_bytes() == source.read_bytes()
        assert not Path("flat", name).samefile(source)


def test_a_flat_export_is_never_put_beside_answers(cli, hums, here):
    assert cli("export", "--build", hums.root, "--out", "hub", "--format", "huggingface").exit_code == 0
    for out in ("hub", "hub/test", hums.root / "flat"):
        assert cli("export", "--build", hums.root, "--out", out).exit_code == 2


def test_an_audio_folder_names_its_files(cli, hums, here):
    cli("export", "--build", hums.root, "--out", "hub", "--format", "huggingface")
    rows = [json.loads(line) for line in Path("hub/test/metadata.jsonl").read_text().splitlines()]
    assert [row["id"] for row in rows] == [item.id for item in hums]
    for stem in ("mixture", "sample", "target", "partner"):
        assert Path("hub/test", rows[3][f"{stem}_file_name"]).read_bytes() == hums[3].path(stem).read_bytes()


@pytest.mark.parametrize("fixture", ["hums", "speech_build"])
def test_lhotse_loads_and_validates_the_manifests(cli, here, request, fixture):
    lhotse = pytest.importorskip("lhotse", reason="needs lhotse")
    build = request.getfixturevalue(fixture)
    assert cli("export", "--build", build.root, "--out", "out", "--format", "lhotse").exit_code == 0

    cuts = lhotse.load_manifest("out/cuts.jsonl.gz")
    lhotse.validate(cuts, read_data=True)
    assert len(lhotse.load_manifest("out/recordings.jsonl.gz")) == len(cuts) == len(build)
    item, cut = build[1], cuts[1]
    assert np.array_equal(cut.load_audio()[0], item.audio("mixture"))
    assert np.array_equal(cut.load_sample()[0], item.audio("sample"))
    part = cut.truncate(offset=0.5, duration=1.0)
    assert np.array_equal(part.load_target()[0], item.audio("target")[8000:24_000])
    assert np.array_equal(part.load_sample()[0], item.audio("sample"))
    if item.row:
        lhotse.validate_recordings_and_supervisions(
            lhotse.load_manifest("out/recordings.jsonl.gz"), lhotse.load_manifest("out/supervisions.jsonl.gz")
        )
        assert {each.speaker for each in cut.supervisions} == {voice.reader for voice in item.row.voices}


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("lhotse", "cuts.jsonl.gz"),
        ("huggingface", "test/metadata.jsonl"),
        ("huggingface", "test/item4_target.wav"),
        ("flat", "item4_sample.wav"),
    ],
)
def test_a_users_file_of_the_same_name_is_never_replaced(cli, hums, here, form, name):
    export = ("export", "--build", hums.root, "--out", "out", "--format", form)
    theirs = Path("out", name)
    theirs.parent.mkdir(parents=True)
    theirs.write_text("precious")

    result = cli(*export)

    assert (result.exit_code, f"{theirs}: rightvoice did not write it" in result.stderr) == (2, True)
    assert [path for path in Path("out").rglob("*") if path.is_file()] == [theirs]
    theirs.unlink()
    assert cli(*export).exit_code == cli(*export).exit_code == 0
    theirs.write_text("edited")
    assert (cli(*export).exit_code, theirs.read_text()) == (2, "edited")


@pytest.mark.parametrize("form", ["lhotse", "huggingface"])
def test_an_export_of_some_items_grows_to_all(hums, here, form):
    for items in (hums.items[:2], hums.items):
        EXPORTERS[form](hums, items, Path("out"))
    manifest = next(Path("out").rglob("cuts.*" if form == "lhotse" else "metadata.*")).read_bytes()
    assert len((gzip.decompress(manifest) if form == "lhotse" else manifest).splitlines()) == 5
