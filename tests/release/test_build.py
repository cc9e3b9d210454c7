"""The same seed and sources give the release's id, plans and measures, and the pinned samples.

The last bits of 0feb618's samples depended on the processor, so the hashes are those of the portable renderer.
"""

import hashlib
from pathlib import Path

import pytest
from release import pinned
from release.pinned import LATEST, assert_kept, by_id, leaves, read

import rightvoice

ROWS = read(LATEST / "build" / "manifest.jsonl.gz")
HASHES = read(Path(__file__).parents[1] / "builder" / "portable_hashes.json")


def assert_same_build(folder, released):
    info, rows = read(released / "build_info.json.gz"), by_id(read(released / "manifest.jsonl.gz"))
    del info["format_version"], info["versions"]
    info["recipe"].pop("edition")
    current = by_id(read(folder / "manifest.jsonl"))
    assert list(current) == list(rows)
    for name, row in rows.items():
        row["hashes"] = HASHES[released.name][name]
        # Opus and AMR make other errors of the same size when a last bit changes.
        if row["device"]["codec"] in ("opus", "amr_nb"):
            level_db = row["measured"].pop("input_level_db")
            assert current[name]["measured"]["input_level_db"] == pytest.approx(level_db, abs=0.05)
    assert_kept(leaves(rows), leaves(current), tolerance=1e-9)
    assert_kept(leaves(info), leaves(read(folder / "build_info.json")))
    assert rightvoice.open_build(folder).id == info["build_id"]
    # Hashed here, so that the pin does not rest on the manifest telling the truth.
    for row in rows.values():
        for name, expected in row["hashes"].items():
            samples = pinned.read_pcm(folder / "items" / row["id"] / name)
            assert hashlib.sha256(samples.astype("<i2").tobytes()).hexdigest() == expected, f"{row['id']}/{name}"


def test_the_pinned_build_has_every_branch():
    devices = [row["device"] for row in ROWS]
    voices = [voice for row in ROWS for voice in row["voices"]]
    assert {each["codec"] for each in devices} == {"none", "opus", "amr_nb", "g711_ulaw", "g711_alaw"}
    assert {each["codec"].partition("_")[0] for each in devices if each["lost_packets"]} == {"opus", "amr", "g711"}
    assert {each["gain_control"] for each in devices} == {True, False}
    assert {each["clipped_share"] > 0 for each in devices} == {True, False}
    assert {row["capture"] for row in ROWS} == {"target_near", "target_far", "table", "call"}
    assert {each["response"]["kind"] for each in voices} == {"measured", "simulated"}
    assert {each["loudspeaker"] for each in voices if each["role"] == "bystander"} == {"tv", "phone"}
    backgrounds = {tuple(layer["kind"] for layer in row["background"]) for row in ROWS}
    assert backgrounds == {(), ("noise",), ("music",), ("noise", "music")}
    assert {row["sample"]["kind"] for row in ROWS} == {"clean", "noisy", "phone"}
    assert {row["kind"] for row in ROWS} == {"clip", "long", "swap"}
    assert {row["target_absent"] for row in ROWS if row["kind"] == "clip"} == {True, False}
    assert {row["swap"]["role"] for row in ROWS if row["swap"]} == {"a", "b", "absent"}
    assert any(not row["partner_readers"] for row in ROWS)


def test_the_build_has_the_released_id_rows_and_samples(build):
    assert_same_build(build, LATEST / "build")


def test_the_demo_has_the_released_id_rows_and_samples(tmp_path):
    assert_same_build(pinned.make_demo(tmp_path), LATEST / "demo")


def test_the_releases_pack_unpacks_onto_a_fresh_build(build, cli, tmp_path):
    result = cli("unpack", LATEST / "build.pack", "--build", build, "--scores", tmp_path)
    assert result.exit_code == 0, result.stderr
    assert list(by_id(read(tmp_path / "planted" / "items.jsonl"))) == list(by_id(ROWS))


def test_rightvoice_cache_names_the_cache(build):
    assert any((build.parent / "cache").iterdir())


def test_rightvoice_mirror_stands_in_for_the_official_hosts(tmp_path):
    """The mirror is checked before any host is contacted, and nothing is downloaded without --yes."""
    done = pinned.rightvoice("fetch", "ami", folder=tmp_path, statuses=[2], RIGHTVOICE_MIRROR="not-a-mirror")
    assert "not-a-mirror" in done.stderr
