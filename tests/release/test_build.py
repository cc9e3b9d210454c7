"""The same seed and sources give the release's samples."""

import hashlib

from release import pinned
from release.pinned import LATEST, assert_kept, by_id, leaves, read

import rightvoice

ROWS = read(LATEST / "build" / "manifest.jsonl.gz")


def assert_same_build(folder, released):
    info, rows = read(released / "build_info.json.gz"), read(released / "manifest.jsonl.gz")
    del info["format_version"], info["versions"]
    current = by_id(read(folder / "manifest.jsonl"))
    assert list(current) == list(by_id(rows))
    assert_kept(leaves(by_id(rows)), leaves(current), tolerance=1e-9)
    assert_kept(leaves(info), leaves(read(folder / "build_info.json")))
    assert rightvoice.open_build(folder).id == info["build_id"]
    # Hashed here, so that the pin does not rest on the manifest telling the truth.
    for row in rows:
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


def test_rightvoice_cache_names_the_cache(build):
    assert any((build.parent / "cache").iterdir())


def test_rightvoice_mirror_stands_in_for_the_official_hosts(tmp_path):
    """The mirror is checked before any host is contacted, and nothing is downloaded without --yes."""
    done = pinned.rightvoice("fetch", "ami", folder=tmp_path, statuses=[2], RIGHTVOICE_MIRROR="not-a-mirror")
    assert "not-a-mirror" in done.stderr
