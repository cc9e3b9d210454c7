"""Trains a small causal extractor on `rightvoice.TrainingSet`. docs/training.md has the steps and what it reaches.

    python examples/train_extractor.py --out trained --validation validation-set
    rightvoice run examples/train_extractor.py:EXTRACTOR --set checkpoint=trained/best.pt --outputs out/mine --score

Give the first command again to resume. It needs torch 2.5 or later. Copy this file, and put your own model in it.
"""

import argparse
import random
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

import rightvoice

WINDOW, HOP = 640, 320  # An output sample waits for at most one window of input: 40 ms.
BANDS, CEPSTRA, PITCHES = 48, 32, 40
# Each time an example is used, a part of it and a part of its enrollment are played at a new speed.
SEGMENT_S, TRAINED_S, ENROLLMENT_S = 4, 3, 3
SPEEDS = (0.85, 1.18)
BATCH = 16
# A step renders FRESH examples and draws its batch from the last KEPT. With many --workers, raise FRESH to BATCH.
FRESH, KEPT = 1, 800
LEARNING_RATE = 4e-3
WATCHED = ("si_sdr_improvement", "selectivity_db", "target_lost_rate", "swap_right")
SOURCES = ("speech", "timelines", "rooms", "noise", "recipe")


def make_filters() -> tuple[Tensor, Tensor]:
    """Bins by mel bands, each bin in one band; and bins by pitches, each a comb on that pitch's harmonics."""
    hz = torch.linspace(0, rightvoice.SAMPLE_RATE / 2, WINDOW // 2 + 1)
    mel = torch.log1p(hz / 700)
    bands = functional.one_hot((mel / mel[-1] * BANDS).long().clamp(max=BANDS - 1)).float()
    harmonic = hz[:, None] / torch.logspace(np.log10(65), np.log10(340), PITCHES)
    combs = torch.cos(2 * torch.pi * harmonic) * (harmonic > 0.25) * (1 - hz[:, None] / 2000).clamp(min=0)
    return bands, combs[hz < 2000]


def stft(audio: Tensor) -> Tensor:
    """Frames by bins."""
    window = torch.hann_window(WINDOW, device=audio.device).sqrt()
    return torch.stft(audio, WINDOW, HOP, window=window, pad_mode="constant", return_complex=True).mT


def power(spectra: Tensor) -> Tensor:
    return (spectra.real * spectra.real).addcmul_(spectra.imag, spectra.imag)


class Extractor(nn.Module):
    """One encoder describes the voice in each frame of the enrollment and the mixture. An LSTM makes a mask of that."""

    def __init__(self, width: int = 128, voice: int = 32, state: int = 64) -> None:
        super().__init__()
        self.bands, self.combs = (nn.Buffer(each, persistent=False) for each in make_filters())
        cosines = torch.cos(torch.pi / BANDS * torch.outer(torch.arange(BANDS) + 0.5, torch.arange(CEPSTRA)))
        self.cosines = nn.Buffer(cosines, persistent=False)
        self.standardise = nn.BatchNorm1d(CEPSTRA + PITCHES, affine=False)
        self.encoder = nn.Sequential(
            nn.Linear(CEPSTRA + PITCHES, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, voice)
        )
        self.centre = nn.BatchNorm1d(voice, affine=False)
        self.sound = nn.Sequential(nn.Linear(CEPSTRA + PITCHES, state), nn.ReLU())
        self.lstm = nn.LSTM(state + voice + 1, state, batch_first=True)
        # An open forget gate: a voice is told over many frames.
        nn.init.constant_(self.lstm.bias_ih_l0[state : 2 * state], 2)
        self.mask = nn.Sequential(nn.Linear(2 * state, BANDS), nn.Sigmoid())

    def features(self, powers: Tensor) -> Tensor:
        """Cepstra, and how well each pitch fits. A small network takes long to find these in a bare spectrum."""
        cepstra = torch.log(powers @ self.bands + 1e-6) @ self.cosines
        low = powers[..., : len(self.combs)].sqrt().sqrt()
        pitches = (low @ self.combs / (low.sum(-1, keepdim=True) + 1e-3)).relu().square()
        both = torch.cat([cepstra, pitches], -1)
        return self.standardise(both.flatten(0, 1)).view_as(both)

    def forward(self, mixture: Tensor, enrollment: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From power spectra: each band's mask, the voice in each frame of the mixture, and the enrolled voice."""
        frames = self.features(torch.cat([mixture, enrollment], 1))
        voices, enrolled = self.encoder(frames).split([mixture.shape[1], enrollment.shape[1]], 1)
        enrolled = functional.normalize(self.centre(enrolled.mean(1)), dim=-1)
        sound = self.sound(frames[:, : mixture.shape[1]])
        # The LSTM is told how well the voices match, not who is enrolled, which it could learn by heart.
        match = voices * enrolled[:, None]
        states, _ = self.lstm(torch.cat([sound, match, match.sum(-1, keepdim=True)], -1))
        return self.mask(torch.cat([states, sound], -1)), voices, enrolled

    @torch.no_grad()
    def extract(self, mixture: np.ndarray, sample: np.ndarray) -> Tensor:
        device = next(self.parameters()).device
        # The padding puts two windows over the last samples too.
        spectra, enrollment = (stft(torch.tensor(np.pad(each, (0, HOP)), device=device)) for each in (mixture, sample))
        mask = self(power(spectra)[None], power(enrollment)[None])[0][0] @ self.bands.T
        window = torch.hann_window(WINDOW, device=device).sqrt()
        return torch.istft((mask * spectra).mT, WINDOW, HOP, window=window, length=len(mixture))


def make_batch(examples: list[dict], rng: random.Random) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Mixtures, enrollments, targets, and which examples share a reader. An example differs each time it is used."""

    def played(audio: np.ndarray, speed: float, offset: float, length_s: int) -> np.ndarray:
        """Another speed is in effect another voice."""
        length = length_s * rightvoice.SAMPLE_RATE
        needed = int(length * speed) + 8
        audio = audio if len(audio) >= needed else np.resize(audio, needed)
        start = int(offset * (len(audio) - needed))
        return soxr.resample(audio[start : start + needed], speed, 1, "QQ")[:length]

    rows = []
    for example in examples:
        speed, offset = rng.uniform(*SPEEDS), rng.random()
        mixture, target = (played(example[stem], speed, offset, TRAINED_S) for stem in ("mixture", "target"))
        rows.append((mixture, played(example["sample"], speed, rng.random(), ENROLLMENT_S), target))
    mixtures, enrollments, targets = (torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True))
    readers = np.array([example["target_reader"] for example in examples])
    return mixtures, enrollments, targets, torch.from_numpy(readers[:, None] == readers)


def loss_of(model: Extractor, mixtures: Tensor, enrollments: Tensor, targets: Tensor, same_reader: Tensor) -> Tensor:
    mixture, target = stft(mixtures), stft(targets)
    powers = power(mixture)
    mask, voices, enrolled = model(powers, power(stft(enrollments)))
    heard, wanted, unwanted = (each @ model.bands for each in (powers, power(target), power(mixture - target)))
    # |mask * mixture - target|², over the mixture's power: unlike SI-SDR, it is defined when the target is absent.
    error = (1 - mask) * (wanted - mask * heard) + mask * unwanted
    separation = (error.sum((1, 2)) / heard.sum((1, 2)) + 1e-3).sqrt().mean()

    # Where the target is the main sound, the frame's voice should pick its own enrollment out of the batch.
    heard, wanted = heard.sum(-1), wanted.sum(-1)
    weights = (wanted > 0.5 * heard) & (wanted > 0.01 * heard.mean(1, keepdim=True))
    own = torch.eye(len(mixtures), dtype=torch.bool, device=mixtures.device)
    scores = (voices @ enrolled.T).masked_fill((same_reader & ~own)[:, None], -1e4).log_softmax(-1)
    identity = -(scores.diagonal(dim1=0, dim2=2).T * weights).sum() / weights.sum().clamp(min=1)
    return separation + 0.2 * identity


def validate(model: Extractor, build: rightvoice.Build) -> dict[str, float]:
    """Each metric's mean over the items that define it."""
    model.eval()
    scores = [rightvoice.score_item(item, model.extract(item.audio("mixture"), item.audio("sample"))) for item in build]
    model.train()
    values = {key: [each[key] for each in scores if key in each] for key in WATCHED}
    return {key: float(np.mean(each)) for key, each in values.items() if each}


def save(checkpoint: dict, path: Path) -> None:
    """Under another name first, so that an interruption never leaves half a file."""
    torch.save(checkpoint, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def train(data: rightvoice.TrainingSet, validation: rightvoice.Build, options: argparse.Namespace) -> None:
    torch.manual_seed(options.seed)
    model = Extractor().to(options.device)
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.05)
    step, spent_s, best_db = 0, 0.0, -float("inf")
    options.out.mkdir(parents=True, exist_ok=True)
    if (options.out / "last.pt").exists():
        last = torch.load(options.out / "last.pt", map_location=options.device)
        model.load_state_dict(last["model"])
        optimiser.load_state_dict(last["optimiser"])
        step, spent_s, best_db = last["progress"]
        print(f"Resuming after step {step}")
    began = time.monotonic() - spent_s

    def done() -> float:
        return max(step / options.steps, spent_s / (60 * options.minutes))

    if done() >= 1:
        print("It has finished. Raise --steps or --minutes to go on.")
        return
    # An example depends on its index alone, so a resumed run gets back the very examples that it had kept.
    rendered = BATCH + FRESH * step
    first = max(0, rendered - KEPT)
    indices = range(first, len(data))
    stream = iter(DataLoader(data, None, sampler=indices, collate_fn=dict, num_workers=options.workers))
    kept = deque(islice(stream, rendered - first), maxlen=KEPT)
    losses = []
    while done() < 1:
        kept.extend(islice(stream, FRESH))
        rng = random.Random(step)
        batch = make_batch(rng.sample(kept, BATCH), rng)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 100, 1, 2 * (1 - done()))
        optimiser.zero_grad()
        loss = loss_of(model, *(each.to(options.device) for each in batch))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.item())
        step, spent_s = step + 1, time.monotonic() - began
        if step % options.validate_every == 0 or done() >= 1:
            means = validate(model, validation)
            shown = ", ".join(f"{key} {value:.2f}" for key, value in means.items())
            print(f"Step {step}, {spent_s / 60:.1f} min: loss {np.mean(losses):.3f}, {shown}", flush=True)
            losses.clear()
            if means["si_sdr_improvement"] > best_db:
                best_db = means["si_sdr_improvement"]
                save({"model": model.state_dict()}, options.out / "best.pt")
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            save(state | {"progress": (step, spent_s, best_db)}, options.out / "last.pt")


def load(checkpoint: str, device: str) -> Callable[[np.ndarray, np.ndarray], Tensor]:
    model = Extractor().to(device)
    model.load_state_dict(torch.load(checkpoint, map_location=device)["model"])
    return model.eval().extract


EXTRACTOR = rightvoice.System(
    load=load, name="example-extractor", settings={"checkpoint": "trained/best.pt", "device": "cpu"}
)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder for best.pt and last.pt")
    parser.add_argument("--validation", type=Path, required=True, help="a small build that chooses the best step")
    parser.add_argument("--exclude", type=Path, action="append", help="a build to keep out of training; repeatable")
    for source in SOURCES:
        parser.add_argument(f"--{source}", help="as for rightvoice.TrainingSet")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="finish by then, in fewer steps if need be")
    parser.add_argument("--validate-every", type=int, default=500, metavar="STEPS")
    parser.add_argument("--workers", type=int, default=0, help="processes that render examples")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(arguments)
    if min(options.steps, options.minutes, options.validate_every) <= 0:
        parser.error("--steps, --minutes and --validate-every must be above 0")
    try:
        validation = rightvoice.open_build(options.validation)
        data = rightvoice.TrainingSet(
            seed=options.seed,
            length=BATCH + FRESH * options.steps,
            segment_s=SEGMENT_S,
            exclude=options.exclude,
            **{source: getattr(options, source) for source in SOURCES},
        )
        train(data, validation, options)
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. The same command resumes from the last validation.\n")
    except rightvoice.RightVoiceError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
