"""Costs, turn-taking, the answer and the chosen rows and columns, in every form that `report` writes."""

import csv
import io
import json
import shutil
import subprocess

import msgspec
import pytest
from support.invented import make_build, make_controls, make_scores, without_buckets

from rightvoice.scoring.store.folders import save_scores
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.exports import to_latex
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.records import Supplement, TextTable
from rightvoice.system_info import FrameTimes, SystemInfo

BUILD = without_buckets(make_build(48, long=2, triples=2))
TIMES = FrameTimes(
    frame_ms=10, enrollment_ms=123.4, p50_ms=1.7, p99_ms=6.3, worst_ms=41.9, missed_deadline_rate=0.0002, held_ms=2.5
)
INFO = SystemInfo(
    name="live",
    cpu_real_time_factor=0.173,
    peak_memory_mb=777,
    frame_times=TIMES,
    digests={"weights": "0123456789abcdef" * 4},
)


def with_turns(scores):
    more = {"false_barge_ins_per_min": (7.7, 1.0), "missed_turn_rate": (1.0, 8.0)}
    items = {key: msgspec.structs.replace(item, tallies=item.tallies | more) for key, item in scores.items.items()}
    return Scores(scores.run, items)


SYSTEMS = [
    with_turns(make_scores(BUILD, "live", leaks=-2.0, keeps=2.0, info=INFO, delay_samples=480)),
    make_scores(BUILD, "second"),
    make_scores(BUILD, "third", leaks=0.0),
]


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    """Runs the command, and gives what it printed and wrote, by suffix."""
    monkeypatch.setattr("rightvoice.dataset.build_folder.open_build", lambda _: BUILD)
    for scores in (*SYSTEMS, *make_controls(BUILD)):
        save_scores(tmp_path, scores)

    def run(*arguments, status=0):
        result = cli("report", "--scores", tmp_path, *arguments)
        assert result.exit_code == status, result.stderr
        written = {path.suffix[1:]: path.read_text() for path in tmp_path.glob("report.*")}
        return written | {"out": result.stdout, "err": result.stderr}

    return run


def test_costs_turns_digests_and_the_answer_are_in_every_form(report, tmp_path):
    forms = report("--summary", "--details")
    for form in ("out", "html", "md", "tex"):
        for text in ("42.5", "30.0", "0.17", "777", "123.4", "41.9", "0.020", "Turn-taking in clips", "7.7"):
            assert text in forms[form], (form, text)
        assert "weights 0123456789ab" in forms[form]
        assert "0123456789abc" not in forms[form]
    for form in ("out", "html", "md"):
        assert forms[form].index("Pick live") < forms[form].index("Clips")
        assert all(term in " ".join(forms[form].split()) for term in ("swap triple is", "bucket is the", "Thin: under"))
    assert max(map(len, forms["out"].splitlines())) <= 80
    assert "Pick live" in (tmp_path / "summary.html").read_text()
    costs = {
        row["metric"]: float(row["value"])
        for row in csv.DictReader(io.StringIO(forms["csv"]))
        if row["table"] == "cost"
    }
    assert {
        "latency_ms": 42.5,
        "delay_ms": 30,
        "frame_worst_ms": 41.9,
        "cpu_real_time_factor": 0.173,
    }.items() <= costs.items()
    live = json.loads(report("--json")["out"])["systems"]["live"]
    assert (live["latency_ms"], live["info"]["frame_times"]["p99_ms"]) == (42.5, 6.3)


def test_rows_and_columns_are_chosen_in_every_form(report):
    chosen = ["--system", "live", "--system", "third", "--system", "mixture"]
    chosen += ["--metric", "target_wer", "--metric", "latency_ms", "--metric", "si_sdr_overlap"]
    assert "si_sdr_overlap: no system shown has it" in report(*chosen, status=2)["err"]
    chosen[-1] = "partner_suppression_db"
    forms = report(*chosen)
    for form in ("out", "html", "md", "tex", "csv"):
        assert "third" in forms[form]
        assert not any(
            word in forms[form].split('id="carried"')[0]
            for word in ("second &", ">second", "| second", "\nsecond", "Selectivity")
        )
    assert r"System & Target WER (\%) $\downarrow$ & Latency (ms) $\downarrow$ & Suppression of other" in forms["tex"]
    rows = list(csv.DictReader(io.StringIO(forms["csv"])))
    assert {row["system"] for row in rows} == {"live", "third", "mixture"}
    assert {row["metric"] for row in rows} == {"target_wer", "latency_ms", "partner_suppression_db"}
    systems = json.loads(report(*chosen, "--json")["out"])["systems"]
    assert list(systems) == ["live", "third", "mixture"]
    assert list(systems["live"]["overall"]) == ["target_wer", "partner_suppression_db"]
    assert "Use one of target_wer" in report("--metric", "target-wer", status=2)["err"]


def test_a_gate_on_one_system_leaves_the_others_in_the_files(report):
    assert "\nsecond," in report("--system", "live", "--require", "si_sdr>0")["csv"]
    assert "\nsecond," not in report("--system", "live")["csv"]


def test_the_best_is_marked_among_systems_and_never_a_control(report):
    forms = report("--metric", "selectivity_db")
    for form, mark in (("md", "**"), ("tex", r"\mathbf"), ("out", "]\n")):
        marked = [line for line in forms[form].splitlines(keepends=True) if mark in line]
        assert marked
        assert all("live" in line for line in marked)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names(tmp_path):
    names = (r"[a]_b & 5% \input{x} ^~#$ --", "*Müller ą ð 模型 🎤")
    scores = [*SYSTEMS, *(make_scores(BUILD, name) for name in names), *make_controls(BUILD)]
    by_level = TextTable("Lost, in %", ("System", "-5 dB"), tuple((name, "1.5%†\n1 to 2") for name in names))
    supplements = {"Your calls": Supplement(tables=(by_level,), notes=("† Run `a_b`.",))}
    tables = to_latex(msgspec.structs.replace(make_report(BUILD, scores), supplements=supplements))
    assert "SI-SDR improvement" in tables and r"1.5\%\textdagger{} {\scriptsize [1 to 2]}" in tables
    (tmp_path / "report.tex").write_text(tables)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}x\input{report}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert r"\newlabel{tab:rightvoice-clips}{{1}" in (tmp_path / "paper.aux").read_text()
