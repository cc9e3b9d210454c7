"""The manual's walk-throughs, run as typed; and its links."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from release.pinned import LATEST

import rightvoice

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def sections(page):
    opening, *rest = page.split("\n## ")
    return opening, {section.partition("\n")[0]: section for section in rest}


OPENING, WALKTHROUGHS = sections((ROOT / "docs/walkthroughs.md").read_text())
_, RELEASED = sections(gzip.decompress((LATEST / "walkthroughs.md.gz").read_bytes()).decode())


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script, folder):
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-exc", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def follow(run_folder, tmp_path):
    """Follows a walk-through in a folder of its own, and returns what it printed. The package is installed already."""
    _install, write_practice, define = blocks(OPENING, "sh")[0].splitlines()
    shared = run_folder / "walkthroughs"
    with FileLock(run_folder / "walkthroughs.lock"):
        if not (shared / "practice").exists():
            shutil.copytree(ROOT / "examples", shared / "examples", dirs_exist_ok=True)
            shell(write_practice, shared)
    shutil.copytree(shared, tmp_path, dirs_exist_ok=True)

    def follow(title, manual=WALKTHROUGHS):
        for code in blocks(manual[title], "python"):
            (tmp_path / code.partition("\n")[0].removeprefix("# ")).write_text(code)
        return shell("\n".join([define, *blocks(manual[title], "sh")]), tmp_path)

    return follow


def test_benchmarking_a_model_for_a_paper(follow, tmp_path):
    follow("Benchmark my model for a paper")
    table = (tmp_path / "rightvoice-set/report.tex").read_text()
    assert all(text in table for text in ("mine", "pitch-gate", "Selectivity"))
    assert "Target lost" not in table
    assert (tmp_path / "rightvoice-set/listen.html").is_file()
    assert (tmp_path / "mine.pack").is_file()


def test_training_for_the_benchmark(follow, tmp_path):
    pytest.importorskip("torch")
    follow("Train for the benchmark")
    build = rightvoice.open_build(tmp_path / "rightvoice-set")
    assert len(rightvoice.load_scores(build, "example-extractor").items) == len(build)


def test_choosing_a_vendor(follow, tmp_path):
    follow("Choose a vendor on my own calls")
    summary = (tmp_path / "calls/summary.html").read_text()
    assert all(name in summary for name in ("vendor-a", "vendor-b"))
    assert {item.buckets["added_level"] for item in rightvoice.open_build(tmp_path / "calls")} == {
        "none",
        "-20 dB",
        "-5 dB",
    }


def test_gating_ci(follow):
    assert "no clear difference" in follow("Gate my CI").lower()


@pytest.mark.parametrize("title", RELEASED)
def test_a_released_walkthrough_still_runs(follow, title):
    """One that is still in the manual has been run above."""
    released, present = (blocks(manual.get(title, ""), "(?:sh|python)") for manual in (RELEASED, WALKTHROUGHS))
    assert released == present or follow(title, RELEASED)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
