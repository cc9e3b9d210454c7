"""The same seed and sources give the release's samples, and the same outputs get the release's scores."""

import hashlib

import pytest
from filelock import FileLock
from release import pinned
from release.pinned import FIXTURES, assert_kept, by_id, leaves, read

import rightvoice

ROWS = read(FIXTURES / "build" / "manifest.jsonl.gz")


@pytest.fixture(scope="module")
def build(tmp_path_factory, request):
    """Made once for all the pytest-xdist workers of a run."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "release-build"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            folder.mkdir()
            pinned.make_build(folder)
    return folder / "build"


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
    assert_same_build(build, FIXTURES / "build")


def test_the_demo_has_the_released_id_rows_and_samples(tmp_path):
    assert_same_build(pinned.make_demo(tmp_path), FIXTURES / "demo")


def test_rightvoice_cache_names_the_cache(build):
    assert any((build.parent / "cache").iterdir())


def test_rightvoice_mirror_stands_in_for_the_official_hosts(tmp_path):
    """The mirror is checked before any host is contacted, and nothing is downloaded without --yes."""
    done = pinned.rightvoice("fetch", "ami", folder=tmp_path, statuses=[2], RIGHTVOICE_MIRROR="not-a-mirror")
    assert "not-a-mirror" in done.stderr


def test_a_fresh_scoring_gives_the_released_values(build, tmp_path):
    """Scorer version 2 judges leaks, losses, suppression and swaps against the target's level. The rest holds."""
    pinned.write_planted(build, tmp_path / "outputs")
    flags = ["--system", "planted", "--outputs", "outputs", "--no-words", "--scores", "scores", "--jobs", 1]
    pinned.rightvoice("score", "--build", build, *flags, folder=tmp_path)
    fresh, released = tmp_path / "scores" / "planted", FIXTURES / "no-words"
    run = read(released / "run.json.gz")
    calibration = {key: run[key] for key in ("delay_samples", "gain_db", "flags", "missing", "scope")}
    assert_kept(leaves(calibration), leaves(read(fresh / "run.json")), tolerance=1e-6)
    items, current = by_id(read(released / "items.jsonl.gz")), by_id(read(fresh / "items.jsonl"))
    corrected = {"leak_events_per_min", "target_lost_rate", "partner_suppression_db", "swap_right"}
    # These leave out the 40 samples that the system has not yet put out, and so at most one window.
    trimmed = {"leak_measurable_share": 1, "target_measurable_share": 1, "absent_suppression_db": 1e-3}
    released, now = leaves(items), leaves(current)
    assert_kept(
        {path: released[path] for path in released if not {*corrected, *trimmed} & {*path}}, now, tolerance=1e-5
    )
    for key, most in trimmed.items():
        assert all(abs(now[path] - value) <= most for path, value in released.items() if key in path), key
