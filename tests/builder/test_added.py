"""What `import --add` puts behind a caller: levels, stems, turns, the line, the enrollment and the borrowed words."""

from collections import Counter
from itertools import pairwise

import numpy as np
import practice_data
import pytest
import soundfile
from msgspec.structs import replace
from support import made_up

import rightvoice
from rightvoice.audio import active_frames, db, frame_power, from_pcm, read_pcm, speech_level_db, to_pcm, to_samples
from rightvoice.builder.added import rendering
from rightvoice.builder.added.trouble import add_trouble, prepare_trouble
from rightvoice.builder.recorded.journal import ImportJournal
from rightvoice.builder.render.device import band_limit
from rightvoice.dataset.trials import Label, Trial, audio_name, store_audio
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers

TURNS_S = ((1.0, 3.0), (6.0, 7.5), (11.0, 14.0), (17.0, 18.2))
LEVELS_DB = (-25, -5)


def excerpt(root, number, *, text=False, gain=1.0, band_hz=(300.0, 3400.0), turns_s=TURNS_S):
    """20 s of a buzzing caller, from 100 s into their call."""
    time_s, pitch_hz = np.arange(to_samples(20)) / 16_000, 110 + 23 * number
    talking = sum((start_s <= time_s) & (time_s < end_s) for start_s, end_s in turns_s)
    voice = (time_s * pitch_hz % 1 - 0.5) * (0.6 - 0.4 * np.cos(8 * np.pi * time_s)) * talking
    voice += 3e-4 * np.random.default_rng(number).standard_normal(len(voice))
    samples = band_limit(voice.astype(np.float32), band_hz)
    fields = dict.fromkeys(Trial.__struct_fields__) | {"kind": "clip", "duration_s": 20.0, "source_rate": 8000}
    return replace(
        Trial(**fields),
        recording=f"call{number}",
        target_reader=f"call{number}/caller",
        source_spans_s=((100.0, 120.0),),
        hashes={"target": store_audio(root / "audio", to_pcm(samples * 0.3 * gain))},
        labels=tuple(
            Label("caller", "target", *turn, f"call{number} {turn[1] - turn[0]:.1f}" if text else None)
            for turn in turns_s
        ),
    )


def add(root, excerpts, kinds, levels_db=LEVELS_DB, *, seed=0, speech=None, noise=None, codec="pcm_mulaw"):
    trouble = prepare_trouble(kinds, levels_db, seed, speech, noise, Workers(1))
    codecs = {each.recording: codec for each in excerpts}
    return add_trouble(root, excerpts, codecs, trouble, ImportJournal(root, Workers(1)))


def stem(root, row, name):
    return read_pcm(root / "audio" / audio_name(row.hashes[name])).astype(np.int32) if name in row.hashes else 0


def within(samples, labels):
    return np.concatenate([samples[to_samples(each.start_s) : to_samples(each.end_s)] for each in labels])


def of(row, role):
    return [label for label in row.labels if label.role == role]


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    soundfile.write(folder / "fan.wav", np.random.default_rng(0).normal(0, 0.1, 80_000), 16_000)
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("calls")


@pytest.fixture(scope="module")
def excerpts(root):
    return [excerpt(root, number, text=True) for number in range(4)]


@pytest.fixture(scope="module")
def rows(root, excerpts, noise):
    return add(root, excerpts, ["noise", "tv", "talker"], noise=noise)[0]


@pytest.fixture(scope="module")
def voiced(rows):
    return [row for row in rows if row.added.kind in ("talker", "tv")]


def test_each_excerpt_is_there_untouched_and_at_every_level_with_stems_that_add_up(root, rows, excerpts):
    wanted = [("none", "none"), *((kind, f"{level} dB") for kind in ("talker", "tv", "noise") for level in LEVELS_DB)]
    assert [(row.buckets["added"], row.buckets["added_level"]) for row in rows] == 4 * wanted
    for row in rows:
        mixture, target, partner, background = (
            stem(root, row, name) for name in ("mixture", "target", "partner", "background")
        )
        assert np.array_equal(mixture, target + partner + background) and len(mixture) == to_samples(row.duration_s)
        assert np.array_equal(target[to_samples(row.added.lead_s) :], stem(root, excerpts[row.added.excerpt], "target"))
        if row.added.kind == "none":
            assert np.array_equal(mixture, target)
            continue
        added_db = speech_level_db(from_pcm(partner)) if partner.any() else db(frame_power(from_pcm(background)).mean())
        caller_db = speech_level_db(from_pcm(within(target, of(row, "target"))))
        assert added_db - caller_db == pytest.approx(row.added.level_db, abs=0.1)


def test_levels_differ_only_by_a_gain(root, voiced):
    for quiet, loud in zip(voiced[::2], voiced[1::2], strict=True):
        assert np.abs(stem(root, loud, "partner") / 10 - stem(root, quiet, "partner")).max() < 0.6
        assert quiet.labels == loud.labels and quiet.hashes["partner_dry"] == loud.hashes["partner_dry"]


def test_half_of_each_kind_start_first_and_the_labels_are_true_of_the_audio(root, voiced):
    assert set(Counter((row.added.kind, row.buckets["first_voice"]) for row in voiced).values()) == {4}
    for row in voiced:
        partner = from_pcm(stem(root, row, "partner"))
        ahead_s = of(row, "target")[0].start_s - np.argmax(active_frames(frame_power(partner))) / 100
        assert ahead_s > 2 if row.added.first_voice == "other" else ahead_s < -1.4
        assert np.square(within(partner, of(row, "partner"))).sum() > 0.9 * np.square(partner).sum()
        assert all(one.end_s <= other.start_s for one, other in pairwise(of(row, "partner")))
        assert row.recording not in row.added.sources and (row.added.kind == "tv" or len(row.added.sources) == 1)


def test_a_tv_talks_on_and_a_talker_who_takes_turns_keeps_to_the_gaps(voiced):
    def share_of_callers_time(chosen):
        both = [
            max(0, min(own.end_s, other.end_s) - max(own.start_s, other.start_s))
            for row in chosen
            for own in of(row, "target")[1:]
            for other in of(row, "partner")
        ]
        return sum(both) / sum(each.end_s - each.start_s for row in chosen for each in of(row, "target")[1:])

    taking = [row for row in voiced if row.added.takes_turns]
    assert len(taking) == len(voiced) / 4
    assert share_of_callers_time(taking) < 0.25
    assert share_of_callers_time([row for row in voiced if row.added.kind == "tv"]) > 0.5


def test_a_borrowed_turn_brings_its_text(voiced):
    labels = [(row, label) for row in voiced for label in of(row, "partner")]
    assert np.mean([bool(label.text) for _, label in labels]) > 0.7
    for row, label in labels:
        if label.text:
            call, length_s = label.text.split()
            assert call in row.added.sources and label.end_s - label.start_s == pytest.approx(float(length_s), abs=0.05)


def test_the_enrollment_is_the_callers_first_seconds_in_that_mixture(root, rows):
    for row in rows:
        mixture, sample, lead_s = stem(root, row, "mixture"), stem(root, row, "sample"), row.added.lead_s
        assert row.sample_spans_s == ((101, 103), (106, 107.5), (111, 111.5)) and len(sample) == to_samples(4)
        assert np.array_equal(sample[100:31_900], mixture[to_samples(1 + lead_s) :][100:31_900])


@pytest.mark.parametrize(
    ("band_hz", "codec", "line"),
    [((300.0, 3400.0), "flac", "none"), ((300.0, 3400.0), "amr_nb", "amr_nb"), ((70.0, None), "opus", "opus")],
)
def test_what_is_added_has_the_calls_band_whatever_the_files_rate(tmp_path, noise, band_hz, codec, line):
    _, row = add(tmp_path, [excerpt(tmp_path, 0, band_hz=band_hz)], ["noise"], [-5], noise=noise, codec=codec)[0]
    power = np.abs(np.fft.rfft(stem(tmp_path, row, "background"), 160_000)) ** 2
    low, middle, high = (power[10 * hz :][:500].mean() for hz in (150, 1000, 5000))
    assert row.added.codec == line and row.added.lead_s == 0
    if band_hz[1]:
        # AMR's own coding noise reaches below the band.
        assert high < middle / 300 and low < middle / (10 if line == "amr_nb" else 300)
    else:
        assert min(low, high) > middle / 30


def test_it_repeats_resumes_and_follows_its_seed(root, rows, excerpts, noise, tmp_path, monkeypatch):
    copies = [excerpt(tmp_path, number, text=True) for number in range(4)]
    alone = add(tmp_path, copies, ["talker"], [-5])[0]
    assert [row.hashes for row in alone[1::2]] == [row.hashes for row in rows[2::7]]
    reseeded = add(tmp_path, copies, ["talker"], [-5], seed=1)[0]
    assert not {row.hashes["partner"] for row in reseeded[1::2]} & {row.hashes["partner"] for row in alone}

    rooms, simulate = [], rendering.simulate
    monkeypatch.setattr(rendering, "simulate", lambda room: rooms.append(room) or simulate(room))
    (lost := root / "audio" / audio_name(rows[1].hashes["mixture"])).unlink()
    assert add(root, excerpts, ["talker", "tv", "noise"], LEVELS_DB[::-1], noise=noise)[0] == rows
    assert lost.is_file() and len(rooms) == 3


def test_a_caller_is_never_their_own_interferer_and_other_speech_can_be_given(tmp_path):
    one = excerpt(tmp_path, 0, text=True)
    copied = replace(one, recording="copy", target_reader="copy/caller")
    same_person = replace(excerpt(tmp_path, 1), target_reader=one.target_reader)
    for calls in ([one], [one, copied], [one, same_person]):
        with pytest.raises(RightVoiceError, match=r"no other call.*--speech"):
            add(tmp_path, calls, ["talker"])
    _, row = add(tmp_path, [one], ["tv"], [-10], speech=made_up.write_speech(tmp_path / "speech", 3, 4))[0]
    assert row.added.sources[0].startswith("reader") and {label.text for label in of(row, "partner")} == {""}
    assert speech_level_db(from_pcm(stem(tmp_path, row, "partner_dry"))) == pytest.approx(-26, abs=2)


@pytest.mark.parametrize("turns_s", [((0.0, 20.0),), ((17.9, 20.0),), ((0.0, 0.4), (0.9, 1.2), (18.5, 19.9))])
def test_a_monologue_or_a_few_words_still_get_both_voices(tmp_path, turns_s):
    calls = [excerpt(tmp_path, number, turns_s=turns_s) for number in range(4)]
    for row in add(tmp_path, calls, ["talker"], [-10])[0][1::2]:
        assert speech_level_db(from_pcm(stem(tmp_path, row, "partner"))) > -60
        assert of(row, "partner")[-1].end_s <= row.duration_s and of(row, "partner")[0].text is None


def test_a_planted_suppression_reads_true_at_every_level_on_a_noisy_line(tmp_path):
    """The line's own noise belongs to the caller's stem, and so stays in the output."""
    practice_data.write_calls(tmp_path / "all")
    (tmp_path / "calls").mkdir()
    for name in ("call1.wav", "call3.wav"):
        sides = soundfile.read(tmp_path / "all" / name)[0][: to_samples(25)]
        hiss = np.random.default_rng(0).normal(0, 4e-4, sides.shape)
        soundfile.write(tmp_path / "calls" / name, sides + hiss, 16_000)
    calls = rightvoice.import_recordings(audio=tmp_path / "calls", channel=1, add=["tv"], out=tmp_path / "set", jobs=1)
    for down_db in (6, 15):
        (outputs := tmp_path / f"down{down_db}").mkdir()
        for item in calls:
            output = item.audio("target") + item.audio("partner") * 10 ** (-down_db / 20)
            soundfile.write(outputs / f"{item.id}.wav", output, 16_000)
        scores = rightvoice.score(calls, outputs.name, outputs, words=False, jobs=1)
        levels = rightvoice.report(calls, scores).as_json()["systems"][outputs.name]["buckets"]["added_level"]
        for level in ("-25 dB", "-15 dB", "-5 dB"):
            for key in ("selectivity_db", "partner_suppression_db"):
                assert levels[level][key]["value"] == pytest.approx(down_db, abs=1.5)
        assert levels["none"]["target_lost_rate"]["value"] == 0
        assert levels["none"]["si_sdr_improvement"]["n"] == 0 < levels["-5 dB"]["si_sdr_improvement"]["n"]


def test_a_sum_that_clips_keeps_exact_stems_and_is_noted(tmp_path, noise):
    loud = [excerpt(tmp_path, 0, gain=4)]
    (_, row), notes = add(tmp_path, loud, ["noise"], [20], noise=noise, codec="mp3")
    mixture = stem(tmp_path, row, "mixture")
    assert np.array_equal(mixture, stem(tmp_path, row, "target") + stem(tmp_path, row, "background"))
    assert mixture.max() == 32_767 and "In 1 item, the added level is off" in notes[-1] and "mp3" in notes[-2]


@pytest.mark.parametrize(
    ("kinds", "levels_db", "folder", "message"),
    [
        (["radio"], [-5], None, "--add radio.*talker, tv, noise"),
        (["noise"], [-5], None, "--noise"),
        (["tv"], [-5], "noise", "--noise: it would not be used"),
        ([], [-5], "speech", "--speech: it would not be used"),
        (["tv"], [float("nan")], None, "--levels"),
        (["tv"], [-90], None, "--levels"),
        (["tv"], [], None, "--levels"),
    ],
)
def test_a_bad_option_is_named(tmp_path, kinds, levels_db, folder, message):
    with pytest.raises(RightVoiceError, match=message):
        add(tmp_path, [], kinds, levels_db, **({folder: tmp_path} if folder else {}))
