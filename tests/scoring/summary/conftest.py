"""The report's browser serves here too."""

import runpy
from pathlib import Path

_REPORTS = runpy.run_path(str(Path(__file__).parents[1] / "report" / "conftest.py"))
browser, visit = _REPORTS["browser"], _REPORTS["visit"]
