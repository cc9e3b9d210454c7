"""What the release stored keeps opening, and keeps being reported with the same values. No audio or model is needed."""

import json
from collections.abc import Mapping

import pytest
from release import pinned
from release.pinned import FIXTURES, assert_kept, by_id, leaves, read

import rightvoice

STORED = FIXTURES / "build"
SYSTEMS = ("planted", "mixture", "oracle", "silence")
COMMANDS = {
    "report": ["report", "--build", "build", "--json"],
    "compare": ["compare", "mixture", "planted", "--build", "build", "--json"],
}
TOLERANCE = 1e-9

# Wording may change, and a format's version may rise.
UNPINNED = {"warnings", "caveat", "caveats", "reasons", "weakest", "intervals", "title", "description"}
UNPINNED |= {"sentences", "tables", "notes", "not_run", "left_out", "alarms", "format_version"}
INTERVALS = {"low", "high", "thin", "p_value", "p_adjusted"}
VERDICTS = {"verdict", "finding", "status", "margins", "groups", "ranking", "recogniser_order"}
RANGES_DB = dict.fromkeys(("si_sdr", "si_sdr_overlap", "si_sdr_early"), (-30.0, 50.0))
RANGES_DB |= {"si_sdr_improvement": (-80.0, 80.0), "partner_suppression_db": (-60.0, 60.0)}
PASS_OR_FAIL = {"failure_rate", "first_word_recall"}


def kind_of(path):
    if UNPINNED.intersection(path):
        return None
    return "intervals" if path[-1] in INTERVALS else "verdicts" if VERDICTS.intersection(path) else "values"


def released(command, kind):
    every = leaves(read(FIXTURES / f"{command}.json.gz"))
    return {path: value for path, value in every.items() if kind_of(path) == kind}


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


@pytest.fixture
def build(tmp_path):
    return rightvoice.open_build(pinned.unpack_stored(tmp_path))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return pinned.unpack_stored(tmp_path_factory.mktemp("release-stored"))


@pytest.fixture(scope="module")
def printed(stored):
    return {
        name: json.loads(pinned.rightvoice(*command, folder=stored.parent, statuses=(0, 1)).stdout)
        for name, command in COMMANDS.items()
    }


def test_the_build_opens_whole(build):
    info, rows = read(STORED / "build_info.json.gz"), read(STORED / "manifest.jsonl.gz")
    del info["format_version"]
    assert build.id == info["build_id"]
    assert_opened(info, build.info)
    assert [item.id for item in build] == list(by_id(rows))
    shown = ("index", "kind", "duration_s", "target_absent", "quick", "target_reader", "partner_readers", "buckets")
    for row in rows:
        assert_opened({key: row[key] for key in (*shown, "swap")}, build[row["id"]])
        # A room's `kind` is stored to tell two classes apart, and is no attribute of either.
        for source in [*row["voices"], *row["background"], row["sample"]["noise"] or {}]:
            (source.get("response") or {}).pop("kind", None)
        assert_opened(row, build[row["id"]].row)


@pytest.mark.parametrize("system", SYSTEMS)
def test_scores_open_whole(build, system):
    run, items = (read(STORED / "scores" / system / name) for name in ("run.json.gz", "items.jsonl.gz"))
    del run["format_version"], run["warnings"]
    for item in items:
        words = item.get("words", [])
        item["words"] = [dict(zip(("text", "start_s", "end_s", "mark"), word, strict=True)) for word in words]
    scores = rightvoice.load_scores(build, system)
    assert_opened(run, scores.run)
    assert list(scores.items) == list(by_id(items)) == [item.id for item in build]
    assert_opened(by_id(items), scores.items)


@pytest.mark.parametrize("command", COMMANDS)
def test_values_and_counts_are_as_released(printed, command):
    """Holds for ever. The report's part includes the diagnosis."""
    assert_kept(released(command, "values"), leaves(printed[command]), tolerance=TOLERANCE)


def test_the_api_gives_the_released_values_and_counts(build):
    scores = {name: rightvoice.load_scores(build, name) for name in SYSTEMS}
    report = rightvoice.report(build, *scores.values())
    undiagnosed = {path: value for path, value in released("report", "values").items() if "diagnosis" not in path}
    assert_kept(undiagnosed, leaves(report.as_json()), tolerance=TOLERANCE)
    value = report.systems["planted"].overall["si_sdr"].value
    assert value == pytest.approx(undiagnosed["systems", "planted", "overall", "si_sdr", "value"], rel=TOLERANCE)
    comparison = rightvoice.compare(build, scores["mixture"], scores["planted"])
    assert_kept(released("compare", "values"), leaves(comparison.as_json()), tolerance=TOLERANCE)


@pytest.mark.parametrize("command", COMMANDS)
def test_intervals_are_as_released(printed, command):
    """Holds until a release corrects the statistics. Two corrections so far, and each can only narrow an interval.

    One of a mean in dB now stops at the ends of its range. One of a few items that each pass or fail, with some of
    each, was as wide as if there were a single item.
    """
    old, current = leaves(read(FIXTURES / f"{command}.json.gz")), leaves(printed[command])
    expected = released(command, "intervals")
    for path in [path for path, bound in expected.items() if path[-1] in ("low", "high") and bound is not None]:
        cell, key = path[:-1], path[-2]
        if key in RANGES_DB and "diagnosis" not in path:
            least, most = RANGES_DB[key]
            least, most = (least - most, most - least) if command == "compare" else (least, most)
            expected[path] = min(max(expected[path], least), most)
        elif command == "report" and key in PASS_OR_FAIL and old[*cell, "thin"] and 0 < old[*cell, "value"] < 1:
            assert old[*cell, "low"] <= current[path] <= old[*cell, "high"]
            del expected[path]
    assert_kept(expected, current, tolerance=TOLERANCE)


@pytest.mark.parametrize("command", COMMANDS)
def test_verdicts_and_findings_are_as_released(printed, command):
    """Holds until a release corrects how they are reached."""
    assert_kept(released(command, "verdicts"), leaves(printed[command]), tolerance=TOLERANCE)


def test_the_diagnosis_names_the_released_alarms(printed):
    """As for verdicts. An alarm's sentence may change."""

    def alarms(report):
        stages = report["systems"]["planted"]["diagnosis"]["data"]["stages"]
        return {(stage, measure) for stage, result in stages.items() for measure in result["alarms"]}

    expected = alarms(read(FIXTURES / "report.json.gz"))
    assert expected
    assert alarms(printed["report"]) == expected


def test_reporting_leaves_the_stored_files_as_they_were(stored, printed, tmp_path):
    """The word timings and the word counts among them cost hours to make again."""
    untouched = pinned.unpack_stored(tmp_path)
    files = [path.relative_to(untouched) for path in untouched.rglob("*.json*")]
    assert "word_timings.json" in map(str, files)
    assert [file for file in files if (stored / file).read_bytes() != (untouched / file).read_bytes()] == []
