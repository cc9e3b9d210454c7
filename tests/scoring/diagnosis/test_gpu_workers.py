"""A model on a GPU is loaded once, whatever the number of jobs."""

import os
from types import SimpleNamespace

from rightvoice.scoring.diagnosis import job
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.util.jobs import Workers


def test_items_for_a_gpu_model_are_measured_in_this_process(speech_build, tmp_path, monkeypatch):
    items = list(speech_build)[:3]
    run = SimpleNamespace(system="a", delay_samples=0, gain_db=0, channel=None)
    scores = Scores(run, {item.id: ItemScore(id=item.id, output_digest="") for item in items})
    diagnosis = job.DiagnosisJob(speech_build, tmp_path, scores, items, items, None, Workers(2), control="control")
    monkeypatch.setattr(job, "_measure", lambda *_: os.getpid())
    models = [SimpleNamespace(device="cpu"), SimpleNamespace(device="cuda")]
    assert set(diagnosis.each("stage", (), int, None, models).values()) == {os.getpid()}
