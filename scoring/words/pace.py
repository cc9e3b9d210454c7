"""How a scoring with words is divided into batches, and how long it will take."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.items import Build, Item
from rightvoice.recogniser.base import BatchRecogniser, Recogniser
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.words.from_labels import has_text, has_words
from rightvoice.util.jobs import Workers

# Sixteen clips fill the recogniser's batches, even when half of each is silence.
_BATCH_S = 480.0
# With less audio than this, timing a trial would be much of the work, and the progress bar soon tells.
_WORTH_A_TRIAL_S = 600.0
_TRIAL_S = 30
_WORTH_ADVICE_S = 120.0
# The parts that hold the cuts, and the rest of doubted utterances, are up to this much longer than the cuts.
_HEARD_PER_CUT = 2.0


def batches(items: Sequence[Item], recogniser: Recogniser, workers: Workers) -> list[list[Item]]:
    """Items to transcribe together, the slowest batches first and as many for each worker.

    Items on a GPU or a cluster go one by one. So do those without words, at the end, where they fill the workers' gaps.
    """
    if not isinstance(recogniser, BatchRecogniser) or recogniser.device == "cuda" or workers.scheduler:
        return [[item] for item in items]
    heard = sorted(filter(has_words, items), key=_effort, reverse=True)
    count = min(len(heard), workers.batch_count(sum(item.duration_s for item in heard), _BATCH_S))
    groups: list[list[Item]] = [[] for _ in range(count)]
    efforts = np.zeros(count)
    for item in heard:
        lightest = efforts.argmin()
        groups[lightest].append(item)
        efforts[lightest] += _effort(item)
    return groups + [[item] for item in items if not has_words(item)]


def _effort(item: Item) -> float:
    """A good output takes as long as the target talks and a poor one as long as the item, so both are evened out."""
    return item.duration_s + sum(turn.end_s - turn.start_s for turn in item.turns if turn.role == "target")


def forecast(
    build: Build, items: Sequence[Item], recogniser: Recogniser, options: ScoreOptions, workers: Workers, root: Path
) -> str | None:
    """From the time that every worker takes over one mixture, now. A mixture is the slowest thing to transcribe."""
    outputs_s = sum(item.duration_s for item in items)
    if outputs_s < _WORTH_A_TRIAL_S or workers.scheduler:
        return None
    from rightvoice.dataset.word_timings import untimed_s

    # Without a plan or text, the reference is made from the stems, which together are about as long as a mixture.
    from_stems_s = sum(item.duration_s for item in items if not (build.imported and has_text(item)))
    reference_s = _HEARD_PER_CUT * untimed_s(build, recogniser, items, root) if build.info else from_stems_s
    audio_s = reference_s + (0.0 if options.transcripts else outputs_s)
    if audio_s < _WORTH_A_TRIAL_S:
        return None
    jobs = min(workers.local_jobs, len(items))
    clips = sorted(items, key=lambda item: item.duration_s > _TRIAL_S)[:jobs]
    rates = [rate for _, rate in workers.map(partial(_rate, recogniser), clips, "Timing the recogniser") if rate]
    if not rates:
        return None
    wait_s = audio_s * sum(rates) / len(rates) / jobs
    sentences = [f"Words will take up to about {spoken_duration(wait_s)}, and less where outputs are silent or cached."]
    if build.info and reference_s > audio_s / 10:
        sentences.append(
            f"Of that, {spoken_duration(wait_s * reference_s / audio_s)} is for reference words, made once."
        )
    if wait_s > _WORTH_ADVICE_S:
        sentences.append(f"Quicker: {'; '.join(_quicker(items, recogniser, options, wait_s))}.")
    return " ".join(sentences)


def spoken_duration(seconds: float) -> str:
    """
    >>> spoken_duration(42), spoken_duration(1000), spoken_duration(9000)
    ('42 s', '17 min', '2.5 h')
    """
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )


def _rate(recogniser: Recogniser, item: Item) -> float | None:
    """Seconds for each second of audio, with the model loaded. A failure is left for the scoring to report."""
    samples = item.audio("mixture")[: _TRIAL_S * SAMPLE_RATE]
    try:
        recogniser.transcribe(item.audio("sample")[:SAMPLE_RATE] if item.has("sample") else samples)
        start = time.perf_counter()
        recogniser.transcribe(samples)
    except Exception:
        return None
    return (time.perf_counter() - start) * SAMPLE_RATE / len(samples)


def _quicker(items: Sequence[Item], recogniser: Recogniser, options: ScoreOptions, wait_s: float) -> list[str]:
    ways = []
    share = sum(item.duration_s for item in items if item.quick) / sum(item.duration_s for item in items)
    if not options.quick and 0 < share < 0.5:
        ways.append(f"--quick (about {spoken_duration(wait_s * share)})")
    if not recogniser.identity.startswith(("whisper-tiny", "whisper-base")):
        ways.append("--recogniser base, whose scores are compared only with its own")
    return [*ways, "--no-words"]
