"""Planting a fault in a few items' outputs, and diagnosing it from the command line."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import soundfile

from rightvoice.dataset.items import Build
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_recogniser
from rightvoice.util.extras import MissingExtra


@dataclass
class Bench:
    cli: object
    build: Build
    folder: Path

    @property
    def flags(self):
        return ["--build", self.build.root, "--scores", self.folder / "scores", "--jobs", 1]

    def plant(self, name, fault, items):
        """Score `fault(item)` as the outputs of these items alone."""
        outputs = self.folder / "outputs" / name
        outputs.mkdir(parents=True, exist_ok=True)
        for item in items:
            soundfile.write(outputs / f"{item.id}.wav", fault(item), 16_000, subtype="FLOAT")
        self.run("score", "--system", name, "--outputs", outputs, "--no-words", "--allow-missing")
        return outputs

    def run(self, command, *flags, exit_code=0):
        result = self.cli(command, *self.flags, *flags)
        assert result.exit_code == exit_code, result.stderr
        return result

    def diagnose(self, name, stages, *flags):
        models = ["--recogniser", "tiny", "--speaker-encoder", "resemblyzer"]
        return json.loads(self.run("diagnose", "--system", name, "--stages", stages, "--json", *models, *flags).stdout)


@pytest.fixture(scope="session")
def make_bench(cli):
    return lambda build, folder: Bench(cli, build, folder)


@pytest.fixture(scope="session")
def needs():
    """Skips unless these modules are installed, and these recognisers can be had."""

    def check(*modules, models=()):
        from importlib.util import find_spec

        if missing := [module for module in modules if not find_spec(module)]:
            pytest.skip(f"needs {', '.join(missing)}")
        for model in models:
            try:
                load_recogniser(model, device="cpu")
            except (RecogniserUnavailable, MissingExtra) as error:
                pytest.skip(str(error))

    return check
