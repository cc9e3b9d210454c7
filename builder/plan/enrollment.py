"""Chooses a reader's enrollment, and what that leaves for the mixture."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.noise_bank import NoiseBank
from rightvoice.builder.material.pauses import LEAD
from rightvoice.builder.material.speech_bank import ENROLLMENT_GAP, Passage, Piece, ReaderSpeech, seconds
from rightvoice.builder.plan.background import plan_layer
from rightvoice.builder.plan.device import plan_noise_floor
from rightvoice.builder.recipe import Recipe, draw_uniform, draw_weighted
from rightvoice.dataset.manifest import Enrollment

CLOSE_S = 0.75
LEVEL_DB = (-30.0, -22.0)
# The other chapters must hold this much more than the turns need, or there is too little to match them from.
SPARE_S = 30.0


def plan_enrollment(
    rng: np.random.Generator, speech: ReaderSpeech, need_s: float, noise: NoiseBank, recipe: Recipe
) -> tuple[Enrollment, list[Piece]]:
    """The enrollment, and the pieces that the mixture may use: none from its utterances."""
    wanted_s = rng.uniform(*recipe.ranges.sample_s)
    total = speech.chapter_frames.total()
    apart = [
        passage
        for passage in speech.passages
        if (total - speech.chapter_frames[passage.chapter]) * FRAME_S >= need_s + SPARE_S
    ]
    affordable = [passage for passage in speech.passages if (total - passage.spent_frames) * FRAME_S >= need_s + 2]
    passage = _near(rng, apart or affordable or speech.passages, wanted_s, recipe)
    taken = speech.pieces[passage.first : passage.first + passage.count]
    spent = {piece.unit for piece in taken}
    left = [
        piece
        for piece in speech.pieces
        if piece.unit not in spent and not (apart and piece.recording.utterance.chapter == passage.chapter)
    ]
    starts = accumulate((piece.frames + ENROLLMENT_GAP for piece in taken[:-1]), initial=LEAD)
    duration_s = seconds(passage.frames)
    kind = draw_weighted(rng, recipe.sample)
    if kind == "noisy" and not noise.has("noise"):
        kind = "clean"
    enrollment = Enrollment(
        reader=speech.reader.id,
        sex=speech.reader.sex,
        kind=kind,
        other_chapter=bool(apart),
        duration_s=duration_s,
        level_db=draw_uniform(rng, LEVEL_DB),
        phrases=tuple(piece.placed(start) for piece, start in zip(taken, starts, strict=True)),
        noise=plan_layer(rng, noise, "noise", duration_s) if kind == "noisy" else None,
        snr_db=draw_uniform(rng, recipe.ranges.sample_snr_db) if kind == "noisy" else None,
    )
    return replace(enrollment, noise_floor=plan_noise_floor(rng, enrollment.level_db)), left


def _near(rng: np.random.Generator, passages: Sequence[Passage], wanted_s: float, recipe: Recipe) -> Passage:
    least_s, most_s = recipe.ranges.sample_s
    passages = [each for each in passages if least_s <= each.frames * FRAME_S <= most_s] or passages
    misses = [abs(each.frames * FRAME_S - wanted_s) for each in passages]
    limit_s = max(CLOSE_S, min(misses))
    close = [each for each, miss in zip(passages, misses, strict=True) if miss <= limit_s]
    return close[rng.integers(len(close))]
