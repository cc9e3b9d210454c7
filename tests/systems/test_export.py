"""Exports, read back by the tools they are for."""

import json
from pathlib import Path

import numpy as np
import pytest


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
