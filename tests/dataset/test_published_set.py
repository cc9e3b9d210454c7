import json
import shutil

import msgspec
import pytest
from huggingface_hub import constants
from support.published import MockHub, files_of, row_of, write_lines

from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.published_set import PublishedRow, quick_ids
from rightvoice.errors import RightVoiceError

QUICK = ["rv1-00000", "rv1-00002", "rv1-00006", "rv1-00012", "rv1-00028"]


@pytest.fixture
def copy(published_root, tmp_path):
    return shutil.copytree(published_root, tmp_path / "set")


def test_items_are_filled_from_the_manifest(published_root):
    build = open_build(published_root)
    assert [item.id for item in build.select(quick=True)] == QUICK
    assert (len(build), build[-1].kind, build.home) == (21, "long", published_root / "results")
    phone, call, absent = build["rv1-00002"], build["rv1-00006"], build["rv1-00012"]
    assert [(one.role, one.start_s) for one in phone.segments] == [
        ("target", 0.2),
        ("bystander", 1.0),
        ("bystander", pytest.approx(2.8)),
        ("partner", 3.8),
        ("bystander", 4.0),
        ("bystander", pytest.approx(5.8)),
    ]
    assert phone.clusters == (phone.target_reader, *phone.partner_readers) and "MEE001" not in phone.clusters
    assert (phone.narrowband, call.narrowband, build[0].narrowband) == (True, None, False)
    assert (phone.buckets["capture"], phone.buckets["bystanders"], phone.buckets["sample_s"]) == (
        "phone_g711",
        "2",
        "3",
    )
    assert (call.conditions["snr_db"], phone.conditions["rt60_s"], "rt60_s" in call.conditions) == (20, 0.3, False)
    assert [one.role for one in absent.segments] == ["partner"] and absent.buckets["same_sex"] == "n/a"
    assert all(item.target_dominates == (item.conditions.get("target_to_others_db") == 9) for item in build)


def test_the_quick_subset_is_every_eighth_clip_of_each_group():
    captures = ["room", "call"] * 20
    rows = [row_of(f"rv1-{n:05}", 30, [], capture=one, absent=n >= 20, long=n == 0) for n, one in enumerate(captures)]
    chosen = quick_ids(msgspec.convert(rows, list[PublishedRow]))
    assert sorted(int(item_id[4:]) for item_id in chosen) == [1, 2, 17, 18, 20, 28, 36]


def test_items_prints_ids_for_any_set(cli, published_root, speech_build):
    assert cli("items", "--build", published_root, "--quick").stdout.splitlines() == QUICK
    assert cli("items", "--build", speech_build.root).stdout.splitlines() == [item.id for item in speech_build]


def test_lacking_audio_is_never_passed_over(copy, capsys):
    whole = open_build(copy)
    (copy / "items/rv1-00004/target.wav").unlink()
    part = open_build(copy)
    assert (part.id, part.partial, [item.id for item in part]) == (whole.id, True, QUICK)
    assert "rv1-00004" in capsys.readouterr().err
    (copy / "items/rv1-00002/sample.wav").unlink()
    with pytest.raises(RightVoiceError, match=r"sample\.wav: the file is missing.*fetch v1"):
        open_build(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"id": "../x"}, "line 2"), ({"id": "rv1-00000"}, "several rows"), ({"window": {"length": -1}}, "line 2")],
)
def test_a_damaged_manifest_is_named(copy, change, message):
    rows = [json.loads(line) for line in (copy / "manifest.jsonl").read_text().splitlines()]
    write_lines(copy / "manifest.jsonl", [rows[0], rows[1] | change, *rows[2:]])
    with pytest.raises(RightVoiceError, match=message):
        open_build(copy)


def test_another_tools_build_info_does_not_make_a_set_a_damaged_build(copy):
    write_lines(copy / "manifest.jsonl", [{"id": item_id} for item_id in QUICK])
    assert open_build(copy).id.startswith("elsewhere-")


@pytest.fixture
def hub(published_root, monkeypatch):
    strays = {".gitattributes": b"*", "../outside.txt": b"x", "items/../../outside.txt": b"x"}
    with MockHub(files_of(published_root) | strays) as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


def test_fetch_gets_the_quick_subset_and_later_the_rest(cli, hub, published_root, tmp_path):
    out = tmp_path / "deep" / "set"
    asked = cli("fetch", "v1", "--quick", "--out", out)
    assert asked.exit_code == 2 and " MB in 38 files" in asked.stderr and "--yes" in asked.stderr
    assert hub.sent == ["manifest.jsonl"]
    assert cli("fetch", "v1", "--quick", "--yes", "--out", out).exit_code == 0
    assert [item.id for item in open_build(out)] == QUICK == sorted(path.name for path in (out / "items").iterdir())

    hub.faults["items/rv1-00020/target.wav"] = ["refuse"]
    hub.faults["items/rv1-00004/mixture.wav"] = ["damage"]
    stopped = cli("fetch", "v1", "--yes", "--out", out)
    assert stopped.exit_code == 2 and "it resumes" in stopped.stderr and open_build(out).partial
    before = files_of(out).keys()
    hub.sent.clear()
    assert cli("fetch", "v1", "--yes", "--out", out).exit_code == 0
    assert hub.sent and before.isdisjoint(hub.sent)
    assert files_of(out) == files_of(published_root) and not list(tmp_path.rglob("outside.txt"))


def test_fetch_keeps_no_damaged_file_and_replaces_none(cli, hub, tmp_path):
    hub.faults["attribution.csv"] = ["damage", "damage"]
    damaged = cli("fetch", "v1", "--quick", "--yes", "--out", tmp_path)
    assert damaged.exit_code == 2 and "attribution.csv: it arrived twice" in damaged.stderr
    assert not (tmp_path / "attribution.csv").exists()
    (tmp_path / "attribution.csv").write_text("mine")
    refused = cli("fetch", "v1", "--quick", "--yes", "--out", tmp_path)
    assert refused.exit_code == 2 and "not replaced: attribution.csv" in refused.stderr
    assert (tmp_path / "attribution.csv").read_text() == "mine"


@pytest.mark.parametrize("arguments", [("v1", "ami"), ("v1", "--training"), ("--quick",), ("ami", "--out", "x")])
def test_fetch_does_not_mix_the_set_and_the_corpora(cli, hub, arguments):
    assert cli("fetch", *arguments).exit_code == 2 and not hub.sent
