"""Recipes, quotas, and sources that are faulty or unusual."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up

from rightvoice.builder.plan.selection import quota_counts
from rightvoice.builder.recipe import Recipe, read_recipe
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError


@pytest.fixture
def build(cli, flags, tmp_path):
    """A later flag replaces an earlier one."""
    return lambda *more: cli("build", "--seed", 1, *flags, "--clips", 2, "--jobs", 1, "--out", tmp_path / "out", *more)


@settings(derandomize=True, deadline=None)
@given(clips=st.integers(0, 3000), long=st.integers(0, 60))
def test_quotas_add_up_and_keep_the_absent_share(clips, long):
    counts = quota_counts(clips, long or not clips, Recipe(), sexes_known=True)
    total = clips + (long or not clips)
    assert min(counts.values()) >= 0 and sum(counts.values()) == total
    assert counts["absent"] + counts["long_absent"] == max(1, round(total * 121 / 1530))


def test_a_recipe_can_ask_for_phone_calls_only(build, tmp_path):
    recipe = made_up.write_recipe(tmp_path / "calls.toml", "[capture]\ncall = 1\n[codec]\ng711 = 1\n")
    assert build("--recipe", recipe, "--clips", 5).exit_code == 0
    assert {(item.buckets["capture"], item.buckets["codec"]) for item in open_build(tmp_path / "out")} == {
        ("call", "g711")
    }


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[capture]\ncar = 1", "car"),
        ("[shares]\nclipping = 12", "clipping"),
        ("[ranges]\nsnr_db = [20, 0]", "snr_db"),
        ("[ranges]\nsnr_db = [nan, 0]", "snr_db"),
        ("[quotas]\nabsent = 0.9", "more than 1"),
        ("[codec]\nopus = 0", "codec"),
        ("[quota]\nabsent = 0.1", "'quota'.*quotas, ranges"),
        ("[shares]\nclip = 0.1", "'clip'.*gain_control, clipping"),
        ("[bystander]\nradio = 1", "'radio'.*none, tv, phone, echo"),
        ("snr_db = [0, 5]", r"under \[ranges\]"),
        pytest.param("[ranges]\nsnr_db = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="nested lists"),
        # Too deep for Python 3.11 to print, and within the 1,000 parts that newer ones allow a key.
        pytest.param("[shares.clipping" + ".a" * 995 + "]", "clipping", id="nested tables"),
        pytest.param("[shares]\nclipping = " + "9" * 400, "clipping", id="400 digits"),
        pytest.param("[shares]\nclipping = " + "9" * 5000, "not TOML", id="5000 digits"),
        ("capture: call", "not TOML"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, named):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(RightVoiceError, match=f"r.toml.*{named}"):
        read_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "r.toml").write_bytes("[shares]\r\nclipping = 1\r\n".encode(encoding))
    assert read_recipe(tmp_path / "r.toml").shares.clipping == 1


def test_a_quota_that_cannot_be_filled_is_named_before_anything_is_written(build, tmp_path):
    result = build("--timelines", made_up.write_timelines(tmp_path / "polite", overlap_s=0), "--clips", 20)
    assert result.exit_code == 2 and "quota heavy_overlap" in result.stderr and "heavy_overlap = 0" in result.stderr
    result = build("--long", 1)
    assert result.exit_code == 2 and "quota long" in result.stderr and "--long 0" in result.stderr
    assert not (tmp_path / "out").exists()


def test_faulty_utterances_are_left_out_and_logged(build, flags, tmp_path):
    speech = shutil.copytree(flags[1], tmp_path / "speech")
    voice = made_up.babble(np.random.default_rng(0), 100, 5)
    soundfile.write(speech / "reader0/silent.wav", np.zeros(40_000), 16_000)
    soundfile.write(speech / "reader0/clipped.wav", np.clip(voice * 30, -1, 1) * 0.5, 16_000)
    soundfile.write(speech / "reader0/nan.wav", np.r_[voice, np.nan], 16_000, "FLOAT")
    (speech / "reader0/text.wav").write_text("not audio")
    assert "Left out of the speech: 4" in build("--speech", speech).stderr
    left_out = json.loads((tmp_path / "out/selection.json").read_text())["left_out"]["speech"]
    reasons = {name.split("/")[-1].removesuffix(".wav"): reason.split(":")[0] for name, reason in left_out.items()}
    assert reasons == {"silent": "silent", "clipped": "clipped", "nan": "unreadable", "text": "unreadable"}


@pytest.mark.parametrize("flag", ["--clips", "--long", "--swap"])
def test_an_absurd_count_is_refused(build, flag):
    result = build(flag, "9" * 400)
    assert result.exit_code == 2 and f"{flag}: it is over 1,000,000" in result.stderr


def test_too_few_readers_is_a_clear_error(build, tmp_path):
    result = build("--speech", made_up.write_speech(tmp_path / "two", readers=2))
    assert result.exit_code == 2 and "at least 3 readers" in result.stderr


def test_one_long_recording_a_reader_gives_a_ten_minute_item(build, tmp_path):
    speech = made_up.write_speech(tmp_path / "long", readers=3, utterances=1, duration_s=480)
    extra = "[ranges]\nlong_s = [600, 600]\n[quotas]\nabsent = 0\n[codec]\ng711 = 1\n"
    result = build(
        "--speech", speech, "--clips", 0, "--long", 1, "--recipe", made_up.write_recipe(tmp_path / "r.toml", extra)
    )
    assert result.exit_code == 0, result.stderr
    (item,) = open_build(tmp_path / "out")
    assert soundfile.info(item.path("mixture")).duration == 600
    assert item.audio("target")[-16_000 * 40 :].any()

    def in_file_s(phrase):
        return phrase.within_s[0] + phrase.source_start_s, phrase.within_s[0] + phrase.source_end_s

    first_s, last_s = in_file_s(item.row.sample.phrases[0])[0], in_file_s(item.row.sample.phrases[-1])[1]
    for start_s, end_s in (
        in_file_s(each) for turn in item.row.turns if turn.role == "target" for each in turn.phrases
    ):
        assert end_s <= first_s or start_s >= last_s
