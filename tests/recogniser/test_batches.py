from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.words.batch import grouped
from rightvoice.util.jobs import Workers
from rightvoice.workflows.scoring import score_control


@dataclass
class Batching:
    """Hears one word, at the loudest sample."""

    identity: str = "whisper-small@stand-in"
    language: str = "en"
    device: str = "cpu"
    refuses: np.ndarray | None = None
    sizes: list = field(default_factory=list)

    def transcribe(self, samples):
        return self.transcribe_many([samples])[0]

    def transcribe_many(self, audios):
        self.sizes.append(len(audios))
        if any(np.array_equal(samples, self.refuses) for samples in audios):
            raise ValueError("not this one")
        return [[Word("peak", *[int(samples.argmax()) / SAMPLE_RATE] * 2)] for samples in audios]


def stand_in(duration_s=30, talk_s=0, kind="clip"):
    turns = [SimpleNamespace(role="target", start_s=0, end_s=talk_s)]
    return SimpleNamespace(duration_s=duration_s, kind=kind, turns=turns, talk_s=talk_s, has=lambda _: True)


@pytest.mark.parametrize(("clips", "jobs", "sizes"), [(12, 2, [6, 6]), (32, 1, [16] * 2), (3, 8, [1] * 3), (0, 2, [])])
def test_batches_divide_evenly_among_workers(clips, jobs, sizes):
    items = [stand_in() for _ in range(clips)]
    groups = grouped(items, Batching(), Workers(jobs))
    assert [len(group) for group in groups] == sizes
    assert sorted(id(each) for group in groups for each in group) == sorted(map(id, items))


def test_swap_items_and_talkative_targets_leave_no_worker_with_most_of_the_listening():
    items = [stand_in(talk_s=25)] * 6 + [stand_in(talk_s=5)] * 6 + [stand_in(kind="swap")] * 6
    groups = grouped(items, Batching(), Workers(2))
    assert [sum(each.talk_s for each in group) for group in groups[:2]] == [90, 90]
    assert [[each.kind for each in group] for group in groups[2:]] == [["swap"]] * 6


def test_long_files_and_a_gpus_items_go_alone():
    items = [stand_in(600), stand_in(600), stand_in(), stand_in()]
    assert [len(group) for group in grouped(items, Batching(), Workers(1))] == [1, 1, 2]
    assert len(grouped(items, Batching(device="cuda"), Workers(1))) == 4


def test_a_batch_scores_as_its_items_do_and_a_failure_costs_only_its_own(speech_build, aligner, tmp_path, monkeypatch):
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "dry").symlink_to(speech_build.root / "dry")
    build = replace(speech_build, root=tmp_path / "set", items=speech_build.items[:3])

    def score(name, recogniser, **more):
        options = ScoreOptions(recogniser=recogniser, scores_dir=tmp_path / name, cache=False, **more)
        return score_control(build, "mixture", options, Workers(1)).items

    together = score("together", batching := Batching())
    assert batching.sizes[-1] == 3 and all(item.words for item in together.values())
    with pytest.raises(RightVoiceError, match=r"1 of the items.*not this one"):
        score("failing", failing := Batching(refuses=build[1].audio("mixture")))
    singly = score("failing", failing, allow_missing=True)
    assert [singly[item.id] == together[item.id] for item in build] == [True, False, True]
