"""Choose separate-select's settings on a build whose readers are not those it will be scored on.

    python scripts/tune_separate_select.py BUILD --encoder FILE (--tiger CHECKOUT | --separator NAME) [--clips N]

The neighbourhood, and a margin for each band, are those with the largest mean of SI-SDR improvement plus half the
selectivity, with nothing muted. A muted target costs tens of dB, so each band's threshold is then the one that mutes
5% of present trials. Every mixture is tried with every sample that would be compared in its band: the trial is present
if the sample's reader is the target or a partner, and absent if that reader is not heard at all.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Item
from rightvoice.scoring.pipeline.measure import score_array
from rightvoice.speaker_encoders import ENCODERS, ONNX, Embeddings, SpeakerEncoder, load_encoder
from rightvoice.systems.adapters.separation.chunks import Separator, is_telephone, joined, separated
from rightvoice.systems.adapters.separation.selection import (
    SelectionRule,
    VoicesByChunk,
    embed_stream,
    kept,
    select,
    similarities,
)
from rightvoice.systems.adapters.separation.separators import TIGER_WEIGHTS, load_separator, load_tiger
from rightvoice.systems.adapters.separation.system import in_telephone_band
from rightvoice.systems.adapters.speaker_gate import enroll

NEIGHBOURHOODS = (0.15, 0.25, 0.35)
MARGINS = (0.0, 0.03, 0.06, 0.09, 0.12)
MUTED_SHARE = 0.05
BANDS = {False: "wide band", True: "telephone band"}


@dataclass(frozen=True)
class Clip:
    item: Item
    telephone: bool
    spans: tuple[slice, ...]
    streams: tuple[Samples, ...]
    embedded: VoicesByChunk


def separate(item: Item, separator: Separator, encoder: SpeakerEncoder) -> Clip:
    mixture = item.audio("mixture")
    telephone = in_telephone_band(separator, mixture, item.audio("sample"))
    spans, streams = zip(*separated(separator, mixture), strict=True)
    embedded = [
        [embed_stream(encoder, stream, mixture[span], telephone=telephone) for stream in own]
        for span, own in zip(spans, streams, strict=True)
    ]
    return Clip(item, telephone, spans, streams, embedded)


def scores(clips: list[Clip], enrolled: dict[str, Embeddings], rule: SelectionRule) -> tuple[float, float]:
    """Mean SI-SDR improvement and selectivity."""
    tallies = []
    for clip in clips:
        if not clip.item.target_absent:
            gains = select(clip.embedded, enrolled[clip.item.id], rule)
            tallies.append(score_array(clip.item, joined(clip.spans, map(kept, clip.streams, gains))).tallies)
    improvement, selectivity = (
        float(np.mean([each[key][0] for each in tallies if key in each]))
        for key in ("si_sdr_improvement", "selectivity_db")
    )
    return improvement, selectivity


def best_similarities(
    clips: list[Clip], enrolled: dict[str, Embeddings], readers: dict[str, str], neighbourhood: float
) -> tuple[list[float], list[float]]:
    """In each present trial, and in each absent one."""
    present, absent = [], []
    for clip in clips:
        assert clip.item.turns, "needs a build made by rightvoice"
        roles = {segment.speaker: segment.role for segment in clip.item.segments}
        windows = np.concatenate([stream.windows for chunk in clip.embedded for stream in chunk if stream])
        for other, voice in enrolled.items():
            best = float(similarities(windows, voice, neighbourhood).max())
            if readers[other] not in roles:
                absent.append(best)
            elif roles[readers[other]] != "bystander":
                present.append(best)
    return present, absent


def tune(items: list[Item], separator: Separator, encoder: SpeakerEncoder) -> None:
    every = [separate(item, separator, encoder) for item in tqdm(items, "separating", disable=None)]
    bands = [band for band in BANDS if any(c.telephone == band and not c.item.target_absent for c in every)]
    clips = {band: [clip for clip in every if clip.telephone == band] for band in bands}
    enrolled = {
        band: {
            item.id: enroll(encoder, item.audio("sample"), telephone=band)
            for item in items
            if band or not is_telephone(item.audio("sample"))
        }
        for band in bands
    }
    worth = {}
    for band in bands:
        for reach in NEIGHBOURHOODS:
            for margin in MARGINS:
                improvement, selectivity = scores(clips[band], enrolled[band], SelectionRule(-1, margin, reach))
                worth[band, reach, margin] = improvement + selectivity / 2
                print(f"{BANDS[band]}, neighbourhood {reach}, margin {margin}: {improvement:.1f}, {selectivity:.1f} dB")
    reach = max(NEIGHBOURHOODS, key=lambda n: sum(len(clips[b]) * max(worth[b, n, m] for m in MARGINS) for b in bands))
    readers = {item.id: str(item.target_reader) for item in items}
    print(f"Readers: {', '.join(sorted(set(readers.values())))}")
    thresholds, margins = [], []
    for band in bands:
        present, absent = best_similarities(clips[band], enrolled[band], readers, reach)
        thresholds.append(round(float(np.quantile(present, MUTED_SHARE)), 2))
        margins.append(MARGINS[int(np.argmax([worth[band, reach, margin] for margin in MARGINS]))])
        improvement, selectivity = scores(
            clips[band], enrolled[band], SelectionRule(thresholds[-1], margins[-1], reach)
        )
        print(
            f"{BANDS[band]}, {len(clips[band])} clips: SI-SDR improvement {improvement:.1f} dB, selectivity"
            f" {selectivity:.1f} dB; silent in {np.mean(np.array(absent) < thresholds[-1]):.0%} of {len(absent)} absent"
            f" trials and {np.mean(np.array(present) < thresholds[-1]):.0%} of {len(present)} present ones"
        )
    threshold, margin_text = (",".join(map(str, values)) for values in (thresholds, margins))
    print(f"--set threshold={threshold} --set margin={margin_text} --set neighbourhood={reach}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--clips", type=int, help="use only the first so many")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--tiger", metavar="CHECKOUT")
    which.add_argument("--separator")
    parser.add_argument("--weights", default="")
    parser.add_argument("--separator-rate", type=int, default=SAMPLE_RATE)
    parser.add_argument("--encoder", default="")
    parser.add_argument("--encoder-type", choices=ENCODERS, default=ONNX)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    if given.tiger:
        separator = load_tiger(given.tiger, given.weights or TIGER_WEIGHTS, given.device)
    else:
        separator = load_separator(given.separator, given.weights, given.separator_rate, given.device, 1)
    items = [item for item in open_build(given.build) if item.kind == "clip"][: given.clips]
    tune(items, separator, load_encoder(given.encoder_type, given.encoder, given.device))


if __name__ == "__main__":
    main()
