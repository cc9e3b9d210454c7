"""Choose the speaker gate's settings on a build whose readers are not those it will be scored on.

    python scripts/tune_gate.py BUILD [--encoder NAME[:PATH]] [--after OUTPUTS]

Every mixture is tried with its own sample and, as absent trials, with the sample of each item whose reader it lacks.

The rule. A gate before a recogniser fails its user by dropping the caller, or by letting another voice in: the
partner's during a call, or a stranger's when the caller is away. The two failures weigh the same, so

    cost = target's speech lost + (partner's speech passed + absent trials not silent) / 2

and passing everything costs as much as passing nothing. Each band gets the threshold and margin of least cost, and the
neighbourhood is the one with the least sum over the bands. Ties go to the lowest threshold, then the narrowest margin.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from rightvoice.audio import active_frames, fit_length, frame_power, read_audio
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.speaker_encoders import Embeddings, SpeakerEncoder, load_encoder
from rightvoice.systems.adapters.speaker_gate import (
    FRAME,
    MixtureEmbeddings,
    decide,
    embed_mixture,
    enroll,
    is_narrowband,
)

BANDS = {"wide": False, "telephone": True}
THRESHOLDS = np.arange(0, 100) / 100
MARGINS = np.arange(2, 61, 2) / 100
NEIGHBOURHOODS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)


@dataclass(frozen=True)
class Trials:
    """One mixture's. `target` and `partner` mark the frames where the target speaks, and the partner alone."""

    telephone: bool
    embedded: MixtureEmbeddings
    own_voice: Embeddings | None
    absent_voices: list[Embeddings]
    target: NDArray[np.bool_]
    partner: NDArray[np.bool_]


@dataclass(frozen=True)
class Outcome:
    threshold: float
    margin: float
    target_lost: float
    partner_passed: float
    absent_passed: float

    @property
    def cost(self) -> float:
        return self.target_lost + (self.partner_passed + self.absent_passed) / 2


def speaking(item: Item, stem: str, frames: int) -> NDArray[np.bool_]:
    return active_frames(frame_power(fit_length(item.audio(stem), frames * FRAME), FRAME))


def make_trials(build: Build, encoder: SpeakerEncoder, after: Path | None) -> list[Trials]:
    narrow_enrollment = {item.id: is_narrowband(item.audio("sample")) for item in build}
    voices = {
        (item.id, telephone): enroll(encoder, item.audio("sample"), telephone=telephone)
        for item in tqdm(build, "samples", disable=None)
        for telephone in {True, narrow_enrollment[item.id]}
    }
    trials = []
    for item in tqdm(build, "mixtures", disable=None):
        if not item.turns:
            raise RightVoiceError(build.root, "its readers are not known", "Give a set made by `rightvoice build`")
        mixture = read_audio(after / f"{item.id}.wav") if after else item.audio("mixture")
        narrow = is_narrowband(mixture)
        telephone = narrow or narrow_enrollment[item.id]
        embedded = embed_mixture(encoder, mixture, telephone=telephone)
        readers = {segment.speaker for segment in item.segments}
        absent = [
            voices[other.id, telephone]
            for other in build
            # Only samples that would be compared in the same band, so that a mixture is embedded once.
            if other.target_reader not in readers and (narrow or narrow_enrollment[other.id]) == telephone
        ]
        target, partner = (speaking(item, stem, len(embedded.active)) for stem in ("target", "partner"))
        own = None if item.target_absent else voices[item.id, telephone]
        trials.append(Trials(telephone, embedded, own, absent, target, partner & ~target))
    return trials


def cheapest(trials: list[Trials], neighbourhood: float) -> Outcome:
    absent, best, kept, spoken = [], [], [], np.zeros(2)
    for each in trials:
        embedded = each.embedded.smoothed(neighbourhood)
        absent += [embedded.similarity(voice).max() for voice in each.absent_voices]
        if each.own_voice is not None:
            similarity = embedded.similarity(each.own_voice)
            best.append(similarity.max())
            # The threshold only says whether a clip is passed at all, so it can be applied afterwards.
            gates = [decide(similarity, -np.inf, margin) for margin in MARGINS]
            kept.append([(gate[each.target].sum(), gate[each.partner].sum()) for gate in gates])
            spoken += each.target.sum(), each.partner.sum()
    if not (absent and spoken.all()):
        raise RightVoiceError("the build", "a band has no present or no absent trials", "Build more clips")
    outcomes = []
    for threshold in THRESHOLDS:
        shares = np.array(kept)[np.array(best) >= threshold].sum(axis=0) / spoken
        absent_passed = float(np.mean(np.array(absent) >= threshold))
        outcomes += [
            Outcome(threshold, margin, 1 - target, partner, absent_passed)
            for margin, (target, partner) in zip(MARGINS, shares, strict=True)
        ]
    return min(outcomes, key=lambda each: each.cost)


def tune(trials: list[Trials]) -> tuple[float, list[Outcome]]:
    """The neighbourhood, and the outcome in each of `BANDS`."""
    bands = [[each for each in trials if each.telephone == telephone] for telephone in BANDS.values()]
    tried = {neighbourhood: [cheapest(band, neighbourhood) for band in bands] for neighbourhood in NEIGHBOURHOODS}
    return min(tried.items(), key=lambda pair: sum(each.cost for each in pair[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--encoder", default="resemblyzer", help="ecapa, wavlm, resemblyzer or onnx, then any :PATH")
    parser.add_argument("--after", type=Path, help="a first stage's outputs, to gate in place of the mixtures")
    arguments = parser.parse_args()
    name, _, source = arguments.encoder.partition(":")
    build, encoder = open_build(arguments.build), load_encoder(name, source)
    trials = make_trials(build, encoder, arguments.after)
    neighbourhood, outcomes = tune(trials)
    print(f"Encoder: {encoder.label}. Readers: {', '.join(sorted({str(item.target_reader) for item in build}))}")
    for (band, telephone), outcome in zip(BANDS.items(), outcomes, strict=True):
        own = [each for each in trials if each.telephone == telephone]
        present, absent = sum(each.own_voice is not None for each in own), sum(len(each.absent_voices) for each in own)
        print(
            f"{band} band, {present} present and {absent} absent trials: cost {outcome.cost:.2f},"
            f" target lost {outcome.target_lost:.0%}, partner passed {outcome.partner_passed:.0%},"
            f" absent not silent {outcome.absent_passed:.0%}"
        )
    thresholds, margins = (",".join(f"{getattr(each, key):g}" for each in outcomes) for key in ("threshold", "margin"))
    print(f"--set threshold={thresholds} --set margin={margins} --set neighbourhood={neighbourhood:g}")


if __name__ == "__main__":
    try:
        main()
    except RightVoiceError as error:
        raise SystemExit(str(error)) from None
