"""An item's bucket labels, and the quick subset that covers them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean

from rightvoice.builder.material.room_bank import RoomBank
from rightvoice.builder.turn_taking import bridged, longest_silence_s, turn_taking
from rightvoice.dataset.buckets import BUCKETS, NOT_APPLICABLE
from rightvoice.dataset.codecs import codec_named
from rightvoice.dataset.manifest import PACKET_S, Measured, Plan, SimulatedRir
from rightvoice.util.streams import stream

QUICK_CLIPS = 192
QUICK_ABSENT = 32
# More than one of each planned label, since rendering can move a value across an edge.
QUICK_PER_LABEL = 4


def label_buckets(plan: Plan, measured: Measured) -> dict[str, str]:
    talkers = [voice for voice in plan.voices if voice.role != "bystander"]
    bystanders = [voice.loudspeaker or "live" for voice in plan.voices if voice.role == "bystander"]
    sexes = [voice.sex for voice in talkers]
    two_voices = not plan.target_absent and len(talkers) == 2
    pairing = "unknown" if None in sexes else "same" if len(set(sexes)) == 1 else "different"
    values = {
        "overlap": measured.overlap_share,
        "target_to_partner": measured.target_to_partner_db,
        "rt60": measured.rt60_s,
        "packet_loss": measured.lost_share,
        "clipping": measured.clipped_share,
        "input_level": measured.input_level_db,
        "sample_length": plan.sample.duration_s,
        "longest_silence": measured.longest_silence_s,
    }
    labels = {bucket: BUCKETS[bucket].label(value) for bucket, value in values.items()} | {
        "snr": BUCKETS["snr"].label(measured.snr_db, "no background"),
        "room_kind": "simulated" if isinstance(talkers[0].response, SimulatedRir) else "measured",
        "capture": plan.capture,
        "background": " and ".join(layer.kind for layer in plan.background) or "none",
        "bystander": "two" if len(bystanders) > 1 else bystanders[0] if bystanders else "none",
        "codec": codec_named(plan.device.codec).family,
        "gain_control": "on" if plan.device.gain_control else "off",
        "sex_pairing": pairing if two_voices else NOT_APPLICABLE,
        "target_sex": plan.sample.sex or "unknown",
        "sample_kind": plan.sample.kind,
        "sample_chapter": NOT_APPLICABLE if plan.target_absent else "other" if plan.sample.other_chapter else "same",
        "reader_subset": plan.reader_subset,
        "duration": "long" if plan.kind == "long" else "clip",
        "voices": "target absent" if plan.target_absent else "target and partner" if two_voices else "target alone",
    }
    return {bucket: labels[bucket] for bucket in BUCKETS}


def expected_measures(plan: Plan, rooms: RoomBank) -> Measured:
    """What rendering should measure, from the plan alone."""
    talkers = [voice for voice in plan.voices if voice.role != "bystander"]
    talk = {
        voice.reader: bridged((turn.start_s, turn.end_s) for turn in plan.turns if turn.reader == voice.reader)
        for voice in talkers
    }
    levels_db = {voice.role: voice.level_db for voice in talkers}
    return Measured(
        overlap_share=turn_taking(*talk.values()).overlap_share if len(talk) == 2 else None,
        target_to_partner_db=levels_db["target"] - levels_db["partner"] if len(levels_db) == 2 else None,
        snr_db=plan.snr_db,
        rt60_s=mean(
            each.asked_rt60_s if isinstance(each, SimulatedRir) else rooms.facts[each.file].rt60_s
            for each in (voice.response for voice in talkers)
        ),
        input_level_db=plan.input_level_db,
        longest_silence_s=None if plan.target_absent else longest_silence_s(talk[plan.target_reader]),
        clipped_share=plan.device.clipped_share,
        lost_share=len(plan.device.lost_packets) * PACKET_S / plan.duration_s,
    )


def choose_quick(seed: int, clips: Sequence[Plan], quotas: Mapping[int, str], rooms: RoomBank) -> set[int]:
    """Indices of clips: enough to cover the rare labels, and enough absent ones, then each quota in proportion.

    Readers are used evenly.
    """
    if len(clips) <= QUICK_CLIPS:
        return {plan.index for plan in clips}
    shuffled = [clips[each] for each in stream(seed, "quick").permutation(len(clips))]
    labels = {plan.index: set(label_buckets(plan, expected_measures(plan, rooms)).items()) for plan in clips}
    frequency = Counter(label for own in labels.values() for label in own)
    chosen: dict[int, Plan] = {}
    for label in sorted(frequency, key=lambda each: (frequency[each], each)):
        lacking = QUICK_PER_LABEL - sum(label in labels[index] for index in chosen)
        carriers = [plan for plan in shuffled if label in labels[plan.index] and plan.index not in chosen]
        chosen |= {plan.index: plan for plan in carriers[: max(0, min(lacking, QUICK_CLIPS - len(chosen)))]}
    sizes = Counter(quotas[plan.index] for plan in clips)
    while len(chosen) < QUICK_CLIPS:
        filled = Counter(quotas[index] for index in chosen)
        targets = Counter(plan.target_reader for plan in chosen.values())
        quota = min(sizes, key=lambda each: (filled[each] + 0.5) / sizes[each])
        quota = "absent" if filled["absent"] < min(QUICK_ABSENT, sizes["absent"]) else quota
        free = (plan for plan in shuffled if quotas[plan.index] == quota and plan.index not in chosen)
        best = min(free, key=lambda plan: targets[plan.target_reader])
        chosen[best.index] = best
    return set(chosen)
