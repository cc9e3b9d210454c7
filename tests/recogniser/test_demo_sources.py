from collections import Counter
from itertools import pairwise

import numpy as np
import soundfile

from rightvoice.audio import read_audio
from rightvoice.builder.material.stretches import clip_stretches
from rightvoice.data_sources.demo.sources import VOICES, demo_sources, demo_speech, demo_timelines


def test_six_voices_read_their_own_texts_in_two_chapters_within_5_mb():
    speech = demo_speech()
    assert speech.synthetic
    assert len(speech.readers) >= 6 and {reader.sex for reader in speech.readers} == {"female", "male"}
    assert {each.file for each in speech.utterances} == {
        path.relative_to(VOICES).as_posix() for path in VOICES.rglob("*.opus")
    }
    assert len({each.transcript for each in speech.utterances}) == len(speech.utterances)
    assert sum(path.stat().st_size for path in VOICES.rglob("*") if path.is_file()) < 5e6
    seconds = Counter()
    for each in speech.utterances:
        seconds[each.reader, each.chapter] += soundfile.info(speech.root / each.file).duration
    assert len(seconds) == 2 * len(speech.readers) and min(seconds.values()) > 40
    assert all(f"`{reader.id}`" in (VOICES / "README.md").read_text() for reader in speech.readers)


def test_timelines_take_turns_as_ami_does_and_hold_the_hard_cases():
    meetings = demo_timelines().meetings
    for meeting in meetings:
        for speaker in "AB":
            own = [segment for segment in meeting.segments if segment.speaker == speaker]
            assert all(first.end_s < second.start_s for first, second in pairwise(own))
    stretches = clip_stretches(meetings)
    overlaps = np.array([each.taking.overlap_share for each in stretches])
    offsets_s = np.array([offset for each in stretches for offset in each.taking.offsets_s])
    # AMI: 8.9% overlap, 4.9 turn changes a minute, 41.8% of them in overlap.
    assert 0.07 < overlaps.mean() < 0.11
    assert 4 < 2 * len(offsets_s) / len(stretches) < 6.5
    assert 0.33 < np.mean(offsets_s < 0) < 0.5
    assert (overlaps >= 0.22).sum() >= 8
    assert sum(max(each.silence_s(0), each.silence_s(1)) > 12.5 for each in stretches) >= 8
    assert any(slot.backchannel for each in stretches for slot in each.slots[1])


def test_the_same_noise_and_music_every_time(tmp_path):
    first, second = demo_sources(tmp_path / "a"), demo_sources(tmp_path / "b")
    assert first.timelines == second.timelines
    assert {clip.kind for clip in first.noise.clips} == {"noise", "music"}
    for clip in first.noise.clips:
        samples = read_audio(first.noise.root / clip.file)
        assert samples.std() > 0.005
        assert np.array_equal(samples, read_audio(second.noise.root / clip.file))
