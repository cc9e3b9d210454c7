"""The whole benchmark, planned but not rendered."""

import csv
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from rightvoice.builder.blueprint import Request, make_blueprint
from rightvoice.builder.material import speech_bank
from rightvoice.builder.plan.labels import expected_measures, label_buckets
from rightvoice.data_sources.load import load_sources
from rightvoice.util.jobs import Workers

FULL = Request(20261022, clips=1500, long=30)


@pytest.fixture(scope="module")
def real_blueprint(data):
    folders = (data / name for name in ("speech", "ami_rttm", "rooms", "noise"))
    return make_blueprint(FULL, load_sources(*folders, need_rooms=True, need_noise=True, assume_yes=False), Workers(1))


@pytest.fixture(scope="module")
def blueprint(corpus, real_speech, request):
    if real_speech:
        return request.getfixturevalue("real_blueprint")
    sources = load_sources(*corpus, need_rooms=True, need_noise=True, assume_yes=False)
    # The demo has too little speech for a long item, and too few stretches of heavy overlap for 1,500 clips.
    thrice = [replace(each, id=f"{each.id}-{copy}") for each in sources.speech.utterances for copy in range(3)]
    twice = [replace(each, id=f"{each.id}-{copy}") for each in sources.timelines.meetings for copy in range(2)]
    speech = replace(sources.speech, utterances=tuple(thrice))
    timelines = replace(sources.timelines, meetings=tuple(twice))
    with pytest.MonkeyPatch.context() as patch:
        for finder in ("other_takes", "exact_copies"):
            patch.setattr(speech_bank, finder, lambda _: {})
        return make_blueprint(FULL, replace(sources, speech=speech, timelines=timelines), Workers(1))


def test_the_counts_are_exact(blueprint):
    assert Counter(plan.kind for plan in blueprint.plans) == {"clip": 1500, "long": 30}
    assert sum(plan.target_absent for plan in blueprint.plans) == 121
    assert Counter(plan.kind for plan in blueprint.plans if plan.quick) == {"clip": 192}
    assert sum(plan.quick and plan.target_absent for plan in blueprint.plans) == 32
    assert all(300 <= plan.duration_s <= 600 for plan in blueprint.plans if plan.kind == "long")
    assert Counter(blueprint.selection["items"].values()) == +Counter(blueprint.selection["quotas"])


def test_no_cue_but_the_sample_tells_the_target(blueprint):
    leads = []
    for plan in (plan for plan in blueprint.plans if plan.partner_readers and not plan.target_absent):
        turns = [turn for turn in plan.turns if turn.role != "bystander"]
        talk_s = sum((turn.end_s - turn.start_s) * (1 if turn.role == "target" else -1) for turn in turns)
        # Where both are talking as the item opens, neither is first.
        first = np.mean([turn.role == "target" for turn in turns if turn.start_s == turns[0].start_s])
        leads.append((plan.voices[1].level_db < 0, first, talk_s > 0))
    assert np.mean(leads, axis=0) == pytest.approx([0.5] * 3, abs=0.05)


def test_readers_are_used_evenly_and_share_a_subset(blueprint, real_speech):
    uses = Counter(plan.target_reader for plan in blueprint.plans)
    assert len(uses) == (24 if real_speech else 12) and max(uses.values()) - min(uses.values()) <= 2
    readers = blueprint.materials.speech.readers
    for plan in blueprint.plans:
        names = (plan.target_reader, *plan.partner_readers, *plan.bystander_readers)
        assert len(set(names)) == len(names)
        assert {readers[name].reader.subset for name in names} == {plan.reader_subset}


def test_hard_cases_are_filled_and_the_quick_subset_has_every_label(blueprint):
    every, quick = Counter(), Counter()
    for plan in (plan for plan in blueprint.plans if plan.kind == "clip"):
        labels = label_buckets(plan, expected_measures(plan, blueprint.materials.rooms)).items()
        every.update(labels)
        quick.update(labels if plan.quick else ())
    assert min(quick[label] for label in every) >= 4
    hard = {"overlap": "20% or more", "longest_silence": "12 s or more", "sex_pairing": "same"}
    assert min(every[label] for label in (*hard.items(), ("target_to_partner", "under -8 dB"))) >= 150


def test_nothing_is_heard_twice_in_an_item_and_nobody_talks_over_themselves(blueprint):
    for plan in blueprint.plans:
        phrases = [phrase for part in (*plan.turns, plan.sample) for phrase in part.phrases]
        for one, other in pairwise(sorted(phrases, key=lambda each: (each.utterance, each.source_start_s))):
            assert one.utterance != other.utterance or one.source_end_s <= other.source_start_s
        for voice in plan.voices:
            own = [phrase for turn in plan.turns if turn.reader == voice.reader for phrase in turn.phrases]
            assert own[0].start_s >= 0 and own[-1].end_s <= plan.duration_s + 1e-6
            assert all(one.end_s <= other.start_s + 1e-6 for one, other in pairwise(own))
        noise = {file for layer in plan.background for file in layer.files}
        assert not (plan.sample.noise and noise & set(plan.sample.noise.files))


def test_each_source_has_its_own_position(blueprint):
    for plan in blueprint.plans:
        responses = [each.response for each in (*plan.voices, *plan.background) if each.response]
        places = [getattr(each, "file", None) or (each.size_m, each.source_m) for each in responses]
        assert len(set(places)) == len(places)


def test_cuts_fall_between_words(real_blueprint, data):
    words = defaultdict(list)
    with (data / "speech/word_times.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            words[row["utterance"]].append((float(row["start"]), float(row["end"])))
    between = [
        not any(start + 0.05 < cut < end - 0.05 for start, end in words[phrase.utterance])
        for plan in real_blueprint.plans
        for turn in plan.turns
        for phrase in turn.phrases
        if turn.end_s - turn.start_s >= 0.8 and phrase.utterance in words
        for cut in (phrase.source_start_s, phrase.source_end_s)
    ]
    assert len(between) > 10_000 and np.mean(between) >= 0.93
