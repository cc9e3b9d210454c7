"""What setup.py tells setuptools, in a clone as git makes it on Windows."""

import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PARTS = ("builder", "data_sources", "scoring", "systems")


def test_every_module_is_packaged_when_links_are_text_files(tmp_path, monkeypatch):
    setuptools = pytest.importorskip("setuptools")
    for part in PARTS:
        shutil.copytree(ROOT / part, tmp_path / part, ignore=shutil.ignore_patterns("voices"))
    shutil.copytree(ROOT / "rightvoice", tmp_path / "rightvoice", ignore=shutil.ignore_patterns(*PARTS))
    for part in PARTS:
        (tmp_path / "rightvoice" / part).write_text(f"../{part}")
    told = {}
    monkeypatch.setattr(setuptools, "setup", lambda **keywords: told.update(keywords))
    monkeypatch.chdir(tmp_path)

    runpy.run_path(str(ROOT / "setup.py"))

    folders = {".".join(path.parent.relative_to(tmp_path).parts) for path in tmp_path.rglob("*.py")}
    assert {f"rightvoice.{name}".replace("rightvoice.rightvoice", "rightvoice") for name in folders} <= {
        *told["packages"]
    }
    assert all(Path(told["package_dir"][f"rightvoice.{part}"], "__init__.py").is_file() for part in PARTS)
