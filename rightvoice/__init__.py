"""Given a conversation and a few seconds of one person's voice, return only that person."""

import os

# onnxruntime reads this when first imported, and otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
