"""From an excerpt, its plan and its audio to the rows of the manifest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rightvoice.audio import FRAME_S
from rightvoice.builder.added.excerpts import ExcerptFacts, turns_of
from rightvoice.builder.added.planning import AddedSource, ExcerptPlan
from rightvoice.builder.added.rendering import AddedAudio
from rightvoice.builder.material.pauses import LEAD, TAIL
from rightvoice.builder.turn_taking import part_of, turn_taking
from rightvoice.dataset.buckets import BUCKETS, NOT_APPLICABLE
from rightvoice.dataset.manifest import Added, Phrase
from rightvoice.dataset.trials import Label, Trial


@dataclass(frozen=True)
class RowMaker:
    """`lenders` are the excerpts, by the hash of their samples. Their labels have the text of borrowed phrases."""

    levels_db: Sequence[float]
    lenders: Mapping[str, tuple[Trial, ExcerptFacts]]

    def rows(self, number: int, excerpt: Trial, plan: ExcerptPlan, audio: Sequence[AddedAudio]) -> Iterator[Trial]:
        """In the order of `audio`. Ids are left to the caller."""
        lead_s = plan.lead_s
        caller = [_moved(label, lead_s) for label in excerpt.labels]
        untouched = Added(excerpt=number, kind="none", lead_s=lead_s)
        variants: list[tuple[Added, list[Label]]] = [(untouched, [])]
        for source in plan.added:
            other = [label for phrase in source.phrases for label in self._labels(phrase, source, caller[0])]
            added = replace(
                untouched,
                kind=source.kind,
                first_voice=("other" if other[0].start_s < caller[0].start_s else "caller") if other else None,
                takes_turns=source.takes_turns,
                sources=source.sources,
                response=source.rir,
                band_hz=plan.band_hz,
                codec=plan.codec,
            )
            variants += [(replace(added, level_db=level_db), other) for level_db in self.levels_db]
        enrolled = (part_of(excerpt.source_spans_s, start - lead_s, end - lead_s) for start, end in plan.enrollment_s)
        plain = replace(
            excerpt,
            duration_s=round(excerpt.duration_s + lead_s, 7),
            target_absent=False,
            swap=None,
            sample_source="start of the mixture",
            sample_recording=excerpt.recording,
            sample_spans_s=tuple(span for spans in enrolled for span in spans),
            crosstalk_db=None,
        )
        for (added, other), own in zip(variants, audio, strict=True):
            yield replace(
                plain,
                partner_readers=(f"{excerpt.recording}/{other[0].speaker}",) if other else (),
                input_level_db=own.input_level_db,
                buckets=_buckets(added, caller, other, own),
                hashes=own.hashes,
                labels=tuple(sorted(caller + other, key=lambda label: label.start_s)),
                added=added,
            )

    def _labels(self, phrase: Phrase, source: AddedSource, like: Label) -> list[Label]:
        """With the lender's text where the phrase holds all of it. Otherwise the words are in `partner_dry` alone."""
        start_s, end_s = phrase.start_s + LEAD * FRAME_S, phrase.end_s - TAIL * FRAME_S * phrase.ends_in_pause
        untold = Label(f"added {source.kind}", "partner", round(start_s, 2), round(end_s, 2), like.text and "")
        told = [
            replace(
                untold,
                start_s=max(moved.start_s, untold.start_s),
                end_s=min(moved.end_s, untold.end_s),
                text=moved.text,
                timed_by=moved.timed_by,
            )
            for label in (self._said_in(phrase) if like.text is not None else ())
            if (moved := _moved(label, phrase.start_s - phrase.source_start_s)).end_s > start_s
            and moved.start_s < end_s
        ]
        return told or [untold]

    def _said_in(self, phrase: Phrase) -> list[Label]:
        if phrase.utterance not in self.lenders:
            return []
        lender, facts = self.lenders[phrase.utterance]
        first_s, last_s = phrase.source_start_s, phrase.source_end_s
        spans_s = [(span.start * FRAME_S, span.end * FRAME_S) for span in facts.speech.spans]

        def is_whole(label: Label) -> bool:
            if label.timed_by == "word":
                return first_s <= (label.start_s + label.end_s) / 2 < last_s
            spoken = [(start_s, end_s) for start_s, end_s in spans_s if start_s < label.end_s and end_s > label.start_s]
            return bool(spoken) and first_s - FRAME_S < spoken[0][0] and spoken[-1][1] < last_s + FRAME_S

        return [label for label in lender.labels if label.text is not None and is_whole(label)]


def _moved(label: Label, by_s: float) -> Label:
    return replace(label, start_s=round(label.start_s + by_s, 7), end_s=round(label.end_s + by_s, 7))


def _buckets(added: Added, caller: Sequence[Label], other: Sequence[Label], audio: AddedAudio) -> dict[str, str]:
    overlap_share = turn_taking(turns_of(caller), turns_of(other)).overlap_share if other else None
    return {
        "added_level": "none" if added.level_db is None else f"{added.level_db:+g} dB",
        "added": added.kind,
        "first_voice": added.first_voice or NOT_APPLICABLE,
        "overlap": BUCKETS["overlap"].label(overlap_share),
        "input_level": BUCKETS["input_level"].label(audio.input_level_db),
        "voices": "target and partner" if other else "target alone",
    }
