"""The commands on a mock of the published set, as its users type them."""

import json
import shutil

import pandas as pd
import pytest
from support.published import ADAPTERS, files_of, write_lines, write_mock

from rightvoice.dataset.build_folder import open_build
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_recogniser
from rightvoice.scoring.v1 import protocol
from rightvoice.scoring.v1.results import shipped_results
from rightvoice.scoring.v1.words import reference_words
from rightvoice.scoring.views.compare.verdict import compare_with_shipped
from rightvoice.scoring.views.v1_table import compare_v1, v1_table

WORD_KEYS = ("words_lost", "wrong_voice_per_100", "wrong_voice_per_min", "silent_words_per_min", "absent_words_per_min")


@pytest.fixture(scope="module")
def original(corpus, tmp_path_factory):
    """Seven clips of 8 s, of which one is absent, and a long file of 10 s."""
    return write_mock(tmp_path_factory.mktemp("original"), corpus.speech, clips=7, long_s=10.0)


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "rv1")


def with_adapters(root, system, **adapters):
    path = root / "scores" / f"{system}.jsonl"
    lines = [json.loads(line) | {"adapters": ADAPTERS | adapters} for line in path.read_text().splitlines()]
    write_lines(path, lines)


def succeeds(result):
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_shipped_scores_pool_to_known_values(original):
    """Each item has 4 wrong words; each of the seven present ones loses 8 of 20, and is silent for half its time."""
    rows = {row.name: row.cells for row in v1_table(open_build(original), [], quick=False).rows}
    assert {key: cell.value for key, cell in rows["usef_tfgridnet"].items()} == pytest.approx(
        {
            "words_lost": 0.4,
            "wrong_voice_per_100": 20,
            "wrong_voice_per_min": 32 / (66 / 60),
            "silent_words_per_min": 32 / ((8 + 58 / 2) / 60),
            "absent_words_per_min": 4 / (8 / 60),
            "activity_f1": 24 / (24 + 4 + 8),
            "voice_match": 0.68,
            "quality": 3.6,
        }
    )
    cell = rows["usef_tfgridnet"]["wrong_voice_per_100"]
    assert cell.low < 20 < cell.high and cell.n == 7
    assert rows["control_silence"]["words_lost"].value == 1 and "quality" not in rows["control_silence"]


@pytest.mark.parametrize(
    ("adapters", "alike"),
    [
        ({"asr": {"name": "whisper-large-v3", "version": "20250625"}}, True),
        ({"asr": {"name": "openai-whisper", "version": "large-v3-turbo"}}, False),
        ({"asr": {"name": "faster-whisper", "version": "large-v3"}}, False),
        ({"asr": {"name": "parakeet", "version": "2"}}, False),
        ({"asr": None}, False),
        ({"normalizer": "lower-case"}, False),
    ],
)
def test_words_are_compared_only_if_the_recognisers_are_alike(root, adapters, alike):
    with_adapters(root, "deepfilternet3", **adapters)
    found = compare_v1(open_build(root), "deepfilternet3", "usef_tfgridnet", quick=False)
    assert found.differences.keys() == {"activity_f1", "voice_match", "quality", *(WORD_KEYS if alike else ())}
    assert ("Not compared" in found.text()) != alike and "75.0" in found.text()
    either_way = (("deepfilternet3", "usef_tfgridnet"), ("usef_tfgridnet", "deepfilternet3"))
    verdicts = {compare_with_shipped(open_build(root), *sides).verdict for sides in either_way}
    assert (verdicts == {"no clear difference"}) != alike
    if alike:
        cell = found.differences["wrong_voice_per_100"]
        assert (cell.a, cell.b, cell.value, cell.finding) == (50, 20, -30, "better")


def test_a_damaged_shipped_file_is_named_and_left_out(root):
    (root / "scores" / "deepfilternet3.jsonl").write_text('{"id": "rv1-00000", "quality": "high"}')
    build = open_build(root)
    table = v1_table(build, [], quick=False)
    assert len(table.rows) == 4 and "deepfilternet3.jsonl, line 1" in " ".join(table.notes)
    assert len(shipped_results(build, "usef_tfgridnet").tallies) == 8


def test_their_habits_work_and_change_none_of_their_files(cli, root, original, tmp_path):
    """The outputs link to the targets, the absent item is an abstention, and the words are the reference's."""
    build, outputs = open_build(root), root / "outputs" / "deepfilternet3"
    log = [{"run": "start"}, *({"id": item.id, "status": "abstained"} for item in build if item.target_absent)]
    write_lines(outputs / "runs.jsonl", log)
    segments = []
    for item in (item for item in build if not item.target_absent):
        (outputs / f"{item.id}.wav").symlink_to(item.path("target"))
        segments += [
            {"session_id": item.id, "start_time": word.start_s, "end_time": word.end_s, "words": word.text}
            for word in reference_words(item, build.shipped_timings)[0]
        ]
    (tmp_path / "words.json").write_text(json.dumps(segments))
    (tmp_path / "asr.py").write_text("def deaf(samples):\n    return []\n")
    where, words = ("--build", root), ("--transcripts", tmp_path / "words.json")
    scoring = ("--system", "deepfilternet3", *words, "--recogniser", f"{tmp_path / 'asr.py'}:deaf", "--jobs", 1)

    assert "usef_tfgridnet" in succeeds(cli("score", *where, *scoring, "--outputs", outputs, "--quick"))
    succeeds(cli("score", *where, *scoring))
    assert "not compared with them" in succeeds(cli("report", *where, "--quick"))
    systems = json.loads(cli("report", *where, "--json").stdout)["systems"]
    own = systems["deepfilternet3"]["v1"]
    assert [(own[key]["value"], own[key]["like_shipped"], own[key]["against"]) for key in WORD_KEYS] == [
        (0, False, {})
    ] * 5
    assert own["activity_f1"]["value"] > 0.8 and own["activity_f1"]["against"]["usef_tfgridnet"]["finding"] == "better"
    assert systems["deepfilternet3@shipped"]["v1"]["words_lost"]["value"] == 0.75
    assert "Not compared" in succeeds(cli("compare", *where, "usef_tfgridnet", "deepfilternet3"))
    succeeds(cli("listen", *where, "--count", 1))

    theirs = {name: data for name, data in files_of(root).items() if not name.startswith(("results/", "outputs/"))}
    assert theirs == files_of(original)
    assert "usef_tfgridnet" in (root / "results" / "report.html").read_text()
    assert r"deepfilternet3@shipped (shipped) & 75.0 {" in (root / "results" / "report.tex").read_text()
    lost = pd.read_csv(root / "results" / "report.csv").query("table == 'v1' and metric == 'words_lost'")
    assert dict(zip(lost.system, lost.value, strict=True))["deepfilternet3@shipped"] == 0.75

    shutil.copy(build[1].path("mixture"), build[2].path("mixture"))
    stale = cli("pack", *where, "--system", "deepfilternet3", "--out", tmp_path / "scores.rvpack")
    assert stale.exit_code == 2 and build[2].id in stale.stderr


def test_the_protocol_says_its_cost_and_its_extras_first(cli, original, monkeypatch):
    monkeypatch.setattr(protocol, "is_installed", lambda extra: False)
    result = cli("score", "--build", original, "--system", "mixture", "--protocol", "v1")
    assert result.exit_code == 2 and "on one GPU" in result.stderr and not (original / "results").exists()
    assert all(f"--extra {extra}" in result.stderr for extra in ("openai-whisper", "ecapa", "dnsmos"))


@pytest.mark.parametrize("flags", [("--no-words",), ("--language", "de"), ("--recogniser", "my_asr:transcribe")])
def test_the_protocol_refuses_other_tools(cli, original, flags):
    result = cli("score", "--build", original, "--system", "mixture", "--protocol", "v1", *flags)
    assert result.exit_code == 2 and "--protocol v1" in result.stderr


def test_the_protocol_runs_with_a_small_whisper_and_checks_the_mixture(cli, corpus, tmp_path, monkeypatch):
    pytest.importorskip("whisper")
    try:
        load_recogniser("openai-whisper:tiny", device="cpu")
    except RecogniserUnavailable as error:
        pytest.skip(str(error))
    monkeypatch.setattr(protocol, "is_installed", "openai-whisper".__eq__)
    root = write_mock(tmp_path, corpus.speech, clips=1, long_s=8.0)
    with_adapters(root, "control_mixture", asr={"name": "openai-whisper", "version": "tiny"})
    flags = ("--system", "mixture", "--quick", "--protocol", "v1", "--recogniser", "tiny", "--jobs", 1)
    said = succeeds(cli("score", "--build", root, *flags))
    assert "There will be no voice match" in said
    assert "How far our mixture agrees with their control_mixture: % of words lost" in said
    cells = json.loads(cli("report", "--build", root, "--quick", "--json").stdout)["systems"]["mixture"]["v1"]
    assert cells["words_lost"]["tool"] == "openai-whisper tiny, beam 5" and cells["wrong_voice_per_100"]["value"] > 0
