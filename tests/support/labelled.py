"""A simulated set as if it had been recorded and labelled: mixtures and who spoke when, with no stems.

`benchmarks/labels.py` shares this.
"""

import shutil

import msgspec
from scipy import stats
from support import planted

from rightvoice.dataset.imported_set import imported_set
from rightvoice.dataset.trials import AUDIO_FOLDER, ImportInfo, Label, Trial, audio_name

# Outputs that the scorer should tell apart. The ladder's others are harmless changes to the mixture or the target,
# which it must score alike, so their order is chance.
RUNGS = (
    "untouched",
    "a gain that wanders by 19 dB",
    *(f"floored at {floor_db} dB" for floor_db in planted.FLOORS_DB),
    "plain mask",
    "dereverberating mask",
    "wrong speaker",
    "noisy copy",
    "target",
)


def labels_of(item):
    """A segment for each phrase. A bystander is one more speaker."""
    labels = (
        Label(turn.reader, "target" if turn.role == "target" else "partner", phrase.start_s, phrase.end_s)
        for turn in item.turns
        for phrase in turn.phrases
    )
    return tuple(sorted(labels, key=lambda label: label.start_s))


def without_stems(build, root):
    """The same items under the same ids."""
    (root / AUDIO_FOLDER).mkdir(parents=True)
    trials = []
    for item in build:
        hashes = {stem: item.hashes[stem] for stem in ("mixture", "sample")}
        for stem, value in hashes.items():
            shutil.copyfile(item.path(stem), root / AUDIO_FOLDER / audio_name(value))
        shared = {name: getattr(item, name) for name in Trial.__struct_fields__ if hasattr(item, name)}
        trial = Trial(
            **shared | {"hashes": hashes, "labels": labels_of(item), "recording": item.id},
            source_spans_s=((0.0, item.duration_s),),
            source_rate=16_000,
            sample_source="given",
            sample_recording=None,
            sample_spans_s=(),
            crosstalk_db=None,
        )
        trials.append(trial)
    facts = {"source": "a simulation", "labels": "activity", "stems": False, "global_speakers": True, "crosstalk": None}
    counts = {"recordings": len(trials), "speakers": 0, "left_out": 0}
    info = msgspec.to_builtins(build.info) | facts | counts | {"request": "", "notes": ()}
    return imported_set(root, msgspec.convert(info, ImportInfo), trials)


def outputs(build):
    wrong = frozenset(planted.wrong_speaker_ids(build))

    def wrong_speaker(item):
        kept = item.audio("partner" if item.id in wrong else "target")
        return planted.ratio_masked(item.audio("mixture"), kept)

    return planted.OUTPUTS | {"wrong speaker": wrong_speaker, "noisy copy": lambda item: planted.noisy_copy(0, item)}


def scored_both_ways(build, scratch, names, jobs=1):
    """For each planted output, its pooled values with stems and then from labels alone."""
    with_stems = planted.Ladder(build, scratch / "stems", jobs)
    from_labels = planted.Ladder(without_stems(build, scratch / "set"), scratch / "labels", jobs)
    functions = outputs(build)
    for name in names:
        made = {item.id: functions[name](item) for item in build}
        ladders = (with_stems, from_labels)
        yield name, *(each.values(each._score(name, lambda item, made=made: made[item.id])) for each in ladders)


def spearman(pairs):
    return float(stats.spearmanr(*zip(*pairs, strict=True)).statistic)
