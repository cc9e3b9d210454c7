"""What a release stored keeps opening, and keeps being reported with the same values. No audio or model is needed."""

import json
from collections.abc import Mapping

import pytest
from release import pinned
from release.pinned import FIRST, LATEST, assert_kept, by_id, leaves, read

import rightvoice

SETS = [FIRST / "build", LATEST / "build", LATEST / "calls", LATEST / "mono"]
COMMANDS = {
    "report": ["report", "--json"],
    "compare": ["compare", "mixture", "planted", "--json"],
}
TOLERANCE = 1e-9

# Wording may change, and a format's version may rise.
UNPINNED = {"warnings", "caveat", "caveats", "reasons", "weakest", "intervals", "title", "description", "answer"}
UNPINNED |= {"sentences", "tables", "notes", "not_run", "left_out", "alarms", "format_version", "columns"}
# What is concluded from the values is the present judge's to say.
UNPINNED |= {"verdict", "finding", "status", "margins", "groups", "ranking", "recogniser_order", "p_adjusted"}
UNPINNED |= {"not_clearly_better_than", "no_worse", "why_unclear"}
INTERVALS = {"low", "high", "thin", "p_value"}


def released(stored, command):
    """Values and counts; and intervals, except the first release's, which have been corrected since."""
    every = leaves(read(stored.with_name(f"{stored.name}-{command}.json.gz")))
    unpinned = UNPINNED | INTERVALS if stored.parent == FIRST else UNPINNED
    return {path: value for path, value in every.items() if not unpinned.intersection(path)}


def systems_of(stored):
    return sorted(path.name for path in (stored / "scores").iterdir())


def shaped_like(stored, opened):
    """What a program reads from an object of the API, by the names and positions of the stored JSON."""
    if isinstance(stored, dict):
        get = opened.__getitem__ if isinstance(opened, Mapping) else lambda key: getattr(opened, key)
        return {key: shaped_like(each, get(key)) for key, each in stored.items()}
    if isinstance(stored, list):
        return [shaped_like(*pair) for pair in zip(stored, opened, strict=True)]
    return opened


def assert_opened(stored, opened):
    assert_kept(leaves(stored), leaves(shaped_like(stored, opened)), tolerance=TOLERANCE)


def name_of(stored):
    return f"{stored.parent.name}-{stored.name}"


@pytest.fixture(params=SETS, ids=name_of)
def stored(request):
    return request.param


@pytest.fixture
def opened(stored, tmp_path):
    return rightvoice.open_build(pinned.unpack_stored(stored, tmp_path))


def test_the_set_opens_whole(stored, opened):
    [info], rows = map(read, stored.glob("*_info.json.gz")), read(stored / "manifest.jsonl.gz")
    del info["format_version"]
    assert opened.id == info["build_id"]
    assert_opened(info, opened.info or opened.imported)
    assert [item.id for item in opened] == list(by_id(rows))
    shown = ("index", "kind", "duration_s", "target_absent", "quick", "target_reader", "partner_readers", "buckets")
    for row in rows:
        item = opened[row["id"]]
        assert_opened({key: row[key] for key in (*shown, "swap")}, item)
        if item.row:
            # A room's `kind` is stored to tell two classes apart, and is no attribute of either.
            for source in [*row["voices"], *row["background"], row["sample"]["noise"] or {}]:
                (source.get("response") or {}).pop("kind", None)
        assert_opened(row, item.row or item.trial)


def assert_scores_opened(stored, system, scores, but=()):
    run, items = (read(stored / "scores" / system / name) for name in ("run.json.gz", "items.jsonl.gz"))
    for item in items:
        words = item.get("words", [])
        item["words"] = [dict(zip(("text", "start_s", "end_s", "mark"), word, strict=True)) for word in words]
    assert set(run["flags"]) <= set(scores.run.flags)
    assert_opened(without(run, "format_version", "warnings", "flags", *but), scores.run)
    assert list(scores.items) == list(by_id(items))
    assert_opened(by_id(without(item, *but) for item in items), scores.items)


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def test_scores_open_whole(stored, opened):
    for system in systems_of(stored):
        assert_scores_opened(stored, system, rightvoice.load_scores(opened, system))


@pytest.mark.parametrize("stored", SETS[1:], ids=name_of)
def test_a_pack_unpacks_whole_under_its_own_signature(stored, opened, cli):
    result = cli("unpack", stored.with_suffix(".pack"), "--build", opened.root, "--system", "sent")
    assert result.exit_code == 0, result.stderr
    of_the_sender = ("system", "outputs", "work_id", "items_digest")
    assert_scores_opened(stored, "planted", rightvoice.load_scores(opened, "sent"), but=of_the_sender)


def test_the_commands_print_the_released_values_and_leave_the_stored_files_as_they_were(stored, opened, cli):
    """The word timings and the word counts among those files cost hours to make again."""
    files = {path: path.read_bytes() for path in opened.root.rglob("*.json*")}
    for name, command in COMMANDS.items():
        result = cli(*command, "--build", opened.root)
        assert result.exit_code in (0, 1), result.stderr
        assert_kept(released(stored, name), leaves(json.loads(result.stdout)), tolerance=TOLERANCE)
    assert [path for path, content in files.items() if path.read_bytes() != content] == []


def test_the_api_gives_the_released_values(stored, opened):
    scores = {name: rightvoice.load_scores(opened, name) for name in systems_of(stored)}
    report = rightvoice.report(opened, *scores.values())
    undiagnosed = {path: value for path, value in released(stored, "report").items() if "diagnosis" not in path}
    assert_kept(undiagnosed, leaves(report.as_json()), tolerance=TOLERANCE)
    key = "selectivity_db" if opened.imported else "si_sdr"
    value = report.systems["planted"].overall[key].value
    assert value == pytest.approx(undiagnosed["systems", "planted", "overall", key, "value"], rel=TOLERANCE)
    comparison = rightvoice.compare(opened, scores["mixture"], scores["planted"])
    assert_kept(released(stored, "compare"), leaves(comparison.as_json()), tolerance=TOLERANCE)


def test_the_diagnosis_names_the_released_alarms(tmp_path, cli):
    """An alarm's sentence may change."""

    def alarms(report):
        stages = report["systems"]["planted"]["diagnosis"]["data"]["stages"]
        return {(stage, measure) for stage, result in stages.items() for measure in result["alarms"]}

    expected = alarms(read(FIRST / "build-report.json.gz"))
    assert expected
    printed = cli("report", "--json", "--build", pinned.unpack_stored(FIRST / "build", tmp_path)).stdout
    assert alarms(json.loads(printed)) == expected
