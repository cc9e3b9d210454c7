"""What edition 2 holds to: a noise floor, seats with their ratios, and spare meetings."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from support import made_up

from rightvoice.audio import db, frame_power, from_pcm, speech_level_db
from rightvoice.builder.blueprint import Request, make_blueprint
from rightvoice.builder.material.rirs import RirFacts, as_planned, drr_db
from rightvoice.builder.material.room_bank import RoomBank
from rightvoice.builder.plan.placement import place
from rightvoice.builder.plan.selection import capture_shares
from rightvoice.builder.recipe import Ranges, Recipe, Shares, read_recipe
from rightvoice.builder.render.rooms import simulate
from rightvoice.builder.render.stems import SourceFiles, render
from rightvoice.data_sources.load import load_sources
from rightvoice.data_sources.records import Room
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.captures import CAPTURES
from rightvoice.dataset.manifest import Device, MeasuredRir, NoiseFloor
from rightvoice.util.jobs import Workers


def longest_flat_ms(samples):
    """Of any one value: A-law has no zero, so its silence is a constant."""
    return np.diff(np.flatnonzero(np.r_[True, np.diff(samples) != 0, True])).max() / 16


@pytest.fixture(scope="module")
def sources(flags):
    return load_sources(flags[1], flags[3], None, None, need_rooms=False, need_noise=False, assume_yes=False)


def test_edition_1_is_left_to_the_first_release(cli, flags, made_up_build, tmp_path):
    def build(*more):
        return cli("build", "--seed", 1, *flags, "--clips", 6, "--jobs", 1, "--out", tmp_path, *more)

    assert "install rightvoice at commit 82e8720" in build("--edition", 1).stderr
    assert "no such edition" in build("--edition", 3).stderr
    assert not any(tmp_path.iterdir())
    shutil.copytree(made_up_build.root, tmp_path, dirs_exist_ok=True)
    assert made_up_build.id in build("--edition", 2).stdout
    # As the first release wrote it.
    info = json.loads((tmp_path / "build_info.json").read_text()) | {"format_version": 1}
    del info["edition"]
    (tmp_path / "build_info.json").write_text(json.dumps(info))
    refused = build()
    assert refused.exit_code == 2 and "of edition 1" in refused.stderr and "82e8720" in refused.stderr
    assert open_build(tmp_path).info.edition == 1
    assert cli("verify", "--build", tmp_path, "--jobs", 1).exit_code == 0


def test_the_default_is_edition_2_in_a_format_that_the_first_release_refuses(made_up_build):
    assert (made_up_build.info.edition, made_up_build.info.format_version) == (2, 2)


def test_no_microphone_is_digitally_silent(speech_build):
    for item in speech_build:
        assert longest_flat_ms(item.audio("mixture")) < 10 and longest_flat_ms(item.audio("sample")) < 10


def test_the_floor_is_in_the_background_stem_but_is_not_labelled_as_background(made_up_build):
    for item in made_up_build:
        level_db = db(frame_power(item.audio("background")).mean())
        assert level_db == pytest.approx(item.row.noise_floor.level_db, abs=0.2)
        assert 40 < speech_level_db(item.audio("mixture")) - level_db < 56
        assert (item.buckets["background"], item.buckets["snr"]) == ("none", "no background")


@pytest.mark.parametrize(
    ("codec", "bitrate_bps"),
    [("none", None), ("opus", 12_000), ("amr_nb", 4750), ("g711_ulaw", 64_000), ("g711_alaw", 64_000)],
)
def test_the_quietest_input_and_a_long_outage_leave_no_silence(made_up_build, sources, codec, bitrate_bps):
    lost = tuple(range(100, 400)) if bitrate_bps else ()
    device = Device(True, 0.2, codec, bitrate_bps, lost)
    row = made_up_build[0].row
    turns = tuple(turn for turn in row.turns if turn.start_s < 15)
    plan = msgspec.structs.replace(row, turns=turns, device=device, input_level_db=-60, noise_floor=NoiseFloor(-84, 1))
    files = {each.id: sources.speech.root / each.file for each in sources.speech.utterances}
    stems = render(plan, SourceFiles(files, made_up_build.root, made_up_build.root)).stems
    assert longest_flat_ms(from_pcm(stems["mixture"])) < 10
    assert np.array_equal(stems["mixture"], stems["target"].astype(int) + stems["partner"] + stems["others"])


def bank_of(ratios_db):
    """Two physical rooms of ReverbDB's form, each with four microphones."""
    names = [f"{place}/MicID01/0{microphone}" for place in ("hall", "stairs") for microphone in range(4)]
    rooms = tuple(Room(name, tuple(f"{name}/{ratio}" for ratio in ratios_db)) for name in names)
    facts = {file: RirFacts(0.5, float(file.rpartition("/")[2])) for room in rooms for file in room.files}
    return RoomBank(rooms, facts, {}, "")


def seats(bank, count, share=0.25):
    recipe, rng = Recipe(shares=Shares(measured_room=share)), np.random.default_rng(0)
    shares = capture_shares(recipe)
    captures = rng.choice(list(shares), count, p=list(shares.values()))
    return [(capture.name, place(rng, capture, 2, 0, 0, bank, recipe).talkers) for capture in captures]


def test_far_field_rooms_seat_no_near_talker_and_the_measured_share_is_kept():
    placed = seats(bank_of((-2, -3, -9, -15)), 2000)
    measured = Counter(name for name, rirs in placed if isinstance(rirs[0], MeasuredRir))
    assert set(measured) == {"table"}
    assert measured.total() / len(placed) == pytest.approx(0.25, abs=0.025)


def test_measured_seats_have_their_ratios_and_callers_are_in_two_physical_rooms():
    bank = bank_of((15, 8, 4, 2, 1, -5))
    for name, rirs in seats(bank, 300, share=1):
        first, second = (bank.facts[rir.file].direct_to_reverberant_db for rir in rirs)
        if name == "call":
            assert min(first, second) >= 12
            assert {rir.room.partition("/")[0] for rir in rirs} == {"hall", "stairs"}
        elif name != "table":
            near, far = (first, second) if name == "target_near" else (second, first)
            assert near >= 3 > far


@pytest.mark.parametrize("rt60_s", [0.6, 2.0])
def test_simulated_seats_have_their_ratios_even_in_a_live_room(rt60_s):
    recipe = Recipe(shares=Shares(measured_room=0), ranges=Ranges(rt60_s=(rt60_s, rt60_s)))
    rng = np.random.default_rng(0)
    for name, seat, least_db in [("call", 0, 12), ("call", 1, 12), ("target_near", 0, 3), ("target_far", 1, 3)] * 2:
        rir = place(rng, CAPTURES[name], 2, 0, 0, bank_of(()), recipe).talkers[seat]
        assert drr_db(as_planned(simulate(rir), rir)) > least_db - 0.01


def test_every_seed_spares_the_same_quarter_of_many_meetings(flags, sources, tmp_path):
    folder = made_up.write_timelines(tmp_path / "many", meetings=40, duration_s=100)
    many = load_sources(flags[1], folder, None, None, need_rooms=False, need_noise=False, assume_yes=False).timelines
    requests = (Request(seed, 100, 0, recipe=read_recipe(flags[5])) for seed in (1, 2))
    blueprints = (make_blueprint(request, replace(sources, timelines=many), Workers(1)) for request in requests)
    assert len({plan.timeline.meeting for blueprint in blueprints for plan in blueprint.plans}) == 30
