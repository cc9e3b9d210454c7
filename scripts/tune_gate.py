"""Choose the speaker gate's threshold and margin on a build whose readers are not those it will be scored on.

    python scripts/tune_gate.py BUILD [--encoder resemblyzer] [--after OUTPUTS]

Every mixture is tried with its own sample and, as absent trials, with the sample of each item whose reader it lacks.
Of the settings that keep 85% of the target's speech, it takes the one with the largest sum of two shares: absent trials
that are silent, and the partner's speech that is removed.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from rightvoice.audio import active_frames, fit_length, frame_power, read_audio
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build, Item
from rightvoice.speaker_encoders import ENCODERS, SpeakerEncoder, load_encoder
from rightvoice.systems.adapters.speaker_gate import FRAME, decide, embed_mixture, enroll, is_narrowband

LEAST_TARGET_KEPT = 0.85


@dataclass(frozen=True)
class Trial:
    """Per frame: similarity to the sample, where the target speaks, and where only the partner does."""

    similarity: NDArray[np.float64]
    target: NDArray[np.bool_]
    partner: NDArray[np.bool_]


@dataclass(frozen=True)
class Outcome:
    threshold: float
    margin: float
    target_kept: float
    partner_removed: float
    absent_silent: float


def speaking(item: Item, stem: str, frames: int) -> NDArray[np.bool_]:
    return active_frames(frame_power(fit_length(item.audio(stem), frames * FRAME), FRAME))


def run_trials(build: Build, encoder: SpeakerEncoder, after: Path | None) -> tuple[list[Trial], list[float]]:
    """The present trials, and the best similarity in each absent one."""
    narrow_enrollment = {item.id: is_narrowband(item.audio("sample")) for item in build}
    voices = {
        (item.id, telephone): enroll(encoder, item.audio("sample"), telephone=telephone)
        for item in tqdm(build, "samples")
        for telephone in {True, narrow_enrollment[item.id]}
    }
    present, absent = [], []
    for item in tqdm(build, "mixtures"):
        assert item.row, "needs a build made by rightvoice"
        mixture = read_audio(after / f"{item.id}.wav") if after else item.audio("mixture")
        narrow = is_narrowband(mixture)
        telephone = narrow or narrow_enrollment[item.id]
        heard = embed_mixture(encoder, mixture, telephone=telephone)
        if not item.target_absent:
            target, partner = (speaking(item, stem, len(heard.active)) for stem in ("target", "partner"))
            present.append(Trial(heard.similarity(voices[item.id, telephone]), target, partner & ~target))
        readers = {voice.reader for voice in item.row.voices}
        absent += [
            heard.similarity(voices[other.id, telephone]).max()
            for other in build
            # Only samples that would be compared in the same band, so that a mixture is embedded once.
            if other.target_reader not in readers and (narrow or narrow_enrollment[other.id]) == telephone
        ]
    return present, absent


def outcome(present: list[Trial], absent: list[float], threshold: float, margin: float) -> Outcome:
    kept = np.concatenate([decide(trial.similarity, threshold, margin) for trial in present])
    target = np.concatenate([trial.target for trial in present])
    partner = np.concatenate([trial.partner for trial in present])
    silent = np.mean(np.array(absent) < threshold)
    return Outcome(threshold, margin, kept[target].mean(), 1 - kept[partner].mean(), float(silent))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--encoder", choices=list(ENCODERS), default="resemblyzer")
    parser.add_argument("--after", type=Path, help="a first stage's outputs, to gate in place of the mixtures")
    arguments = parser.parse_args()
    build = open_build(arguments.build)
    present, absent = run_trials(build, load_encoder(arguments.encoder), arguments.after)
    grid = product(np.arange(0, 100) / 100, np.arange(2, 41, 2) / 100)
    outcomes = [outcome(present, absent, threshold, margin) for threshold, margin in grid]
    allowed = [each for each in outcomes if each.target_kept >= LEAST_TARGET_KEPT]
    print(f"Readers: {', '.join(sorted({str(item.target_reader) for item in build}))}")
    print(f"{len(present)} present and {len(absent)} absent trials. Best first:")
    for each in sorted(allowed, key=lambda each: each.absent_silent + each.partner_removed, reverse=True)[:5]:
        print(
            f"--set threshold={each.threshold:g} --set margin={each.margin:g}: target kept {each.target_kept:.0%},"
            f" partner removed {each.partner_removed:.0%}, absent silent {each.absent_silent:.0%}"
        )


if __name__ == "__main__":
    main()
