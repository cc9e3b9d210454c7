"""Given a conversation and a few seconds of one person's voice, return only that person."""

import importlib
import os
from typing import TYPE_CHECKING

# onnxruntime reads this when first imported, and otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.2.0"

__all__ = [
    "SAMPLE_RATE",
    "Build",
    "Comparison",
    "Item",
    "Report",
    "RightVoiceError",
    "Scores",
    "StreamingSystem",
    "System",
    "TrainingSet",
    "build",
    "compare",
    "import_recordings",
    "item_frame",
    "load_scores",
    "open_build",
    "report",
    "report_frame",
    "run",
    "score",
    "score_item",
]

# The rest are in `api`. A system's own module, or a data loader, should not pay for importing the scorer.
_HOMES = {
    "SAMPLE_RATE": "audio",
    "Build": "dataset.items",
    "Item": "dataset.items",
    "open_build": "dataset.build_folder",
    "RightVoiceError": "errors",
    "StreamingSystem": "systems.protocol",
    "System": "systems.protocol",
    "TrainingSet": "workflows.training",
}

if TYPE_CHECKING:
    from rightvoice.api import (
        build,
        compare,
        import_recordings,
        item_frame,
        load_scores,
        report,
        report_frame,
        run,
        score,
        score_item,
    )
    from rightvoice.audio import SAMPLE_RATE
    from rightvoice.dataset.build_folder import open_build
    from rightvoice.dataset.items import Build, Item
    from rightvoice.errors import RightVoiceError
    from rightvoice.scoring.store.records import Scores
    from rightvoice.scoring.views.compare.verdict import Comparison
    from rightvoice.scoring.views.report.records import Report
    from rightvoice.systems.protocol import StreamingSystem, System
    from rightvoice.workflows.training import TrainingSet
else:

    def __getattr__(name: str) -> object:
        """The API is imported on first use, so that the command line starts at once."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"rightvoice.{_HOMES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
