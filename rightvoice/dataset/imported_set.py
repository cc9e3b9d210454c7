"""A set that `rightvoice import` made: real recordings, cut into trials."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.audio import NATIVE_RATE, SAMPLE_RATE
from rightvoice.dataset.buckets import known_conditions, overlap_share
from rightvoice.dataset.built_set import MEND_STEM
from rightvoice.dataset.codecs import NARROWBAND_RATE
from rightvoice.dataset.items import AudibleCorpus, Build, Item
from rightvoice.dataset.manifest import SourceInfo
from rightvoice.dataset.trials import AUDIO_FOLDER, ImportInfo, Trial, audio_name

_AMI_MEETING = re.compile(r"(EN|ES|IB|IN|IS|TS)\d{4}[a-z]?(?![a-zA-Z\d])")


def imported_set(root: Path, info: ImportInfo, trials: Sequence[Trial]) -> Build:
    added = any(trial.added and trial.added.kind != "none" for trial in trials)
    build = Build(
        root,
        info.build_id,
        tuple(imported_item(trial, root) for trial in trials),
        imported=info,
        language=info.language,
        made_by="import",
        resampled="speaker" if info.global_speakers else "recording",
        sources={"recordings": SourceInfo(info.source, info.request, info.recordings)},
        corpora=tuple(_corpora(info.source, trials)),
        private=True,
        origin=f"They are cut from real recordings{', with other sound added' if added else ''}.",
    )
    return replace(build, notes=tuple(_notes(info, trials, has_text=build.has_text)))


def imported_item(trial: Trial, root: Path) -> Item:
    """The items share one folder, and the files that are alike."""
    added_db = trial.added.level_db if trial.added else None
    against = "snr_db" if trial.added and trial.added.kind == "noise" else "target_to_others_db"
    return Item(
        id=trial.id,
        index=trial.index,
        kind=trial.kind,
        duration_s=trial.duration_s,
        target_absent=trial.target_absent,
        quick=trial.quick,
        target_reader=trial.target_reader,
        partner_readers=trial.partner_readers,
        buckets=trial.buckets,
        folder=root / AUDIO_FOLDER,
        trial=trial,
        files={stem: audio_name(value) for stem, value in trial.hashes.items()},
        hashes=trial.hashes,
        remedy=MEND_STEM.format("import"),
        separate_background=True,
        # Only a published simulation, such as LibriMix, has no labels.
        native_rate=NATIVE_RATE if trial.source_rate == NATIVE_RATE and not trial.labels else SAMPLE_RATE,
        labels=trial.labels,
        recording=trial.recording,
        recorded_spans_s=trial.source_spans_s,
        swap=trial.swap,
        added=trial.added,
        clusters=_clusters(trial),
        conditions=known_conditions(
            added_level_db=added_db,
            **{against: None if added_db is None else 0.0 - added_db},
            input_level_db=trial.input_level_db,
            overlap_share=overlap_share(trial.labels),
            sample_s=round(sum(end_s - start_s for start_s, end_s in trial.sample_spans_s), 3) or None,
        ),
        target_dominates=trial.added is not None and (added_db is None or added_db < 0),
        # A file at a higher rate may still hold a telephone call.
        narrowband=trial.source_rate <= NARROWBAND_RATE or None,
    )


def _clusters(trial: Trial) -> tuple[str, ...]:
    """A name that is local to a recording says nothing of who recurs, so the recording stands for its speakers."""
    if trial.target_reader.startswith(f"{trial.recording}/"):
        return (trial.conversation or trial.recording,)
    return (trial.target_reader, *trial.partner_readers)


def _corpora(source: str, trials: Sequence[Trial]) -> Iterator[AudibleCorpus]:
    yield AudibleCorpus("recordings are from", source)
    if source.startswith("LibriMix") and "mix_clean" not in source:
        splits = frozenset(re.findall("train|dev|test", source))
        yield AudibleCorpus("noise, if it has any, is from", "WHAM!", splits)
    named_ami = "ami" in re.findall(r"[^\W_]+", source.lower())
    if not named_ami and any(_AMI_MEETING.match(trial.recording) for trial in trials):
        yield AudibleCorpus("recordings are named like those of", "AMI")


def _notes(info: ImportInfo, trials: Sequence[Trial], *, has_text: bool) -> Iterator[str]:
    if not info.stems:
        yield (
            "These are real recordings with no clean stems, so there is no SI-SDR and no oracle. Selectivity, leaks "
            "and losses are measured where the labels have one side talking alone; only words see into overlap."
        )
    elif any(trial.added for trial in trials):
        yield (
            "The target is the caller's channel as it was recorded, with the noise of its line. All else was added, "
            "so the stems are exact, and every level has the same excerpts."
        )
    elif info.labels != "none":
        yield f"These are real recordings, and each speaker's channel is their stem.{_crosstalk(info)}"
    if has_text:
        timed_by = "word" if info.labels == "words" else "segment"
        yield f"Word metrics go by the labels' text, timed by {timed_by}, so the recogniser's own errors count too."
    elif info.stems:
        yield "The set has no text, so reference words are the recogniser's on the stems."
    else:
        yield "The labels have no text, so there are no word metrics."
    yield from info.notes


def _crosstalk(info: ImportInfo) -> str:
    if info.crosstalk is None:
        return ""
    return (
        f" While only others talk, a channel is at {info.crosstalk.median_db:.0f} dB (median; "
        f"{info.crosstalk.worst_db:.0f} dB at worst), which bounds even the oracle."
    )
