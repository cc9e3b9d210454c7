"""Says which folders make the package. Everything else is in pyproject.toml.

The links in rightvoice/ cannot say it: on Windows, git checks a link out as a small text file.
"""

from setuptools import find_namespace_packages, setup

PARTS = {f"rightvoice.{part}": part for part in ("builder", "data_sources", "scoring", "systems")}
FOLDERS = {"rightvoice": "rightvoice", **PARTS}

inside = {f"{package}.{name}" for package, folder in FOLDERS.items() for name in find_namespace_packages(folder)}
setup(packages=sorted({*FOLDERS, *inside}), package_dir=FOLDERS)
