import doctest
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import rightvoice
from rightvoice.cli.main import COMMANDS
from rightvoice.util.files import cache_dir

ROOT = Path(__file__).parents[2]
WITH_EXAMPLES = [
    ".".join(("rightvoice", *path.relative_to(ROOT).with_suffix("").parts)).replace(
        "rightvoice.rightvoice", "rightvoice"
    )
    for part in ("rightvoice", "data_sources", "builder", "scoring", "systems")
    for path in sorted((ROOT / part).rglob("*.py"))
    if ">>> " in path.read_text()
]
assert WITH_EXAMPLES, "with no module found, pytest would skip the test of the examples"


def test_help_does_not_import_the_numeric_stack():
    code = (
        "import sys; from rightvoice.cli.main import COMMANDS, main\n"
        "for words in [[], *([name] for name in COMMANDS)]: main([*words, '--help'], standalone_mode=False)\n"
        "sys.exit(', '.join({'numpy', 'scipy', 'pandas', 'soundfile', 'torch'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Usage:") == 1 + len(COMMANDS)


@pytest.mark.parametrize("command", [["verify"], ["report"], ["listen"], ["score", "--system", "oracle"]])
def test_a_missing_build_is_a_message_and_status_2(cli, tmp_path, command):
    result = cli(*command, "--build", tmp_path / "nowhere")
    assert result.exit_code == 2
    assert "nowhere" in result.stderr and "rightvoice build" in result.stderr and not result.stdout


def test_version(cli):
    assert rightvoice.__version__ in cli("--version").stdout


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(module))
    assert result.attempted and not result.failed


def test_this_process_and_its_children_use_the_runs_cache(run_folder):
    code = "from rightvoice.util.files import cache_dir; print(cache_dir())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(cache_dir())
    for name in ("surveys", "transcripts", "word_timings", "corpora"):
        assert (cache_dir() / name).resolve().is_relative_to(run_folder.resolve())
