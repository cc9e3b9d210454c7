"""The commands on imported sets, and what they say of what they cannot do."""

import dataclasses
import json

import numpy as np
import pytest
from msgspec.structs import replace

import rightvoice
from rightvoice.audio import pcm_hash, to_pcm, write_pcm
from rightvoice.dataset.imported_set import imported_item
from rightvoice.dataset.trials import audio_name
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.views.listen.page import write_listen
from rightvoice.scoring.words.export import export_reference
from rightvoice.util.jobs import Workers
from rightvoice.workflows.reporting import StoredScores
from rightvoice.workflows.scoring import score_control


class SameWords:
    """Hears the same in any audio: the first turn whole, and two words of the second."""

    identity, device, language = "same-words", "cpu", "en"

    def transcribe(self, samples):
        said = [(text, 1 + at / 5) for at, text in enumerate(["good", "morning", "how", "can", "i", "help"])]
        return [Word(text, time_s, time_s + 0.1) for text, time_s in [*said, ("debit", 3.6), ("card", 3.8)]]


def report_json(cli, build, scores):
    result = cli("report", "--build", build.root, "--scores", scores, "--json", "--jobs", 1)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", ["channels", "mixed_down"])
def test_words_are_held_against_the_human_text(request, name, tmp_path):
    build = request.getfixturevalue(name)
    options = ScoreOptions(recogniser=SameWords(), scores_dir=tmp_path, cache=False)
    scores = score_control(build, "mixture", options, Workers(1))
    item = next(item for item in build if item.labels[0].role == "target")
    tallies = scores.items[item.id].tallies
    # Both say "I", in labels a second apart.
    assert [tallies[key] for key in ("target_word_recall", "wrong_voice_rate")] == [(5, 9), (2, 10)]
    assert [tallies[f"target_{kind}_rate"][0] for kind in ("insertion", "deletion", "substitution")] == [2, 4, 0]
    assert not any("made elsewhere" in warning for warning in scores.run.warnings)

    export_reference(build, scores, options, Workers(1), tmp_path / "said.json")
    said = [one for one in json.loads((tmp_path / "said.json").read_text()) if one["session_id"] == item.id]
    assert [(one["words"], one["start_time"], one["end_time"]) for one in said[5:7]] == [
        ("help", 0.5, 2.5),
        ("which", 6.5, 9),
    ]
    page = write_listen(build, tmp_path, ids=[item.id]).read_text()
    assert "The blue thing with 2 stripes" in page
    assert 'title="leaked from the partner">debit<' in page


def test_without_stems_the_report_says_what_is_missing_and_why(cli, mixed_down, tmp_path):
    report = report_json(cli, mixed_down, tmp_path)
    assert list(report["systems"]) == ["mixture", "silence"]
    assert report["systems"]["mixture"]["overall"]["si_sdr"]["value"] is None
    assert all("clean stem" in report["build"]["not_measured"][key] for key in ("si_sdr", "oracle", "ideal-mask"))
    for page in ("report.html", "report.md", "report.tex"):
        text = (tmp_path / page).read_text()
        assert "no clean stems" in text and "resample speakers" in text and "reader" not in text.lower()


def test_with_channels_the_report_has_the_oracle_and_the_crosstalk(cli, channels, tmp_path):
    report = report_json(cli, channels, tmp_path)
    assert report["systems"]["oracle"]["overall"]["si_sdr"]["value"] == 50
    assert report["build"]["not_measured"] == {}
    assert "a channel is at -40 dB" in report["build"]["rests_on"][0]


@pytest.mark.parametrize(
    "arguments",
    [
        ("score", "--system", "oracle"),
        ("score", "--system", "ideal-mask"),
        ("score", "--system", "mixture", "--with", "stoi"),
        ("diagnose", "--system", "mixture"),
    ],
)
def test_what_needs_a_stem_is_refused_with_the_reason(cli, mixed_down, tmp_path, arguments):
    if "stoi" in arguments:
        pytest.importorskip("pystoi")
    result = cli(*arguments, "--build", mixed_down.root, "--scores", tmp_path)
    assert result.exit_code != 0
    assert "needs the target's clean stem" in " ".join(result.stderr.split())


def test_without_text_no_recogniser_is_loaded_and_local_names_resample_recordings(import_calls, tmp_path):
    build = import_calls("calls.rttm", mix_down=True, global_speakers=False)
    scores = rightvoice.score(build, "mixture", recogniser="no-such-model", scores_dir=tmp_path, jobs=1)
    report = rightvoice.report(build, scores)
    assert scores.run.signature.recogniser is None
    assert report.build.not_measured["target_wer"] == "the labels have no text"
    selectivity = report.systems["mixture"].overall["selectivity_db"]
    assert (selectivity.n, selectivity.readers, report.build.resampled) == (6, 3, "recording")


def test_without_words_or_stems_systems_are_ranked_and_compared_on_selectivity(channels, mixed_down, tmp_path):
    def scored(name, leak):
        outputs = {item.id: item.audio("target") + leak * item.audio("partner") for item in channels}
        return rightvoice.score(mixed_down, name, outputs, words=False, scores_dir=tmp_path, jobs=1)

    leaky, tight = scored("a-leaky", 0.5), scored("z-tight", 0.01)
    assert rightvoice.report(mixed_down, leaky, tight).groups[0].systems == ("z-tight", "a-leaky")
    assert rightvoice.compare(mixed_down, leaky, tight).verdict == "better"


def test_a_headset_is_the_ceiling_at_whatever_level_it_was_recorded(channels, import_calls, tmp_path):
    build, items = import_calls(mix_down=True), []
    with pytest.raises(RightVoiceError, match="close microphone"):
        rightvoice.score(build, "headset", words=False, scores_dir=tmp_path)
    for item in build:
        pcm = to_pcm(channels[item.id].audio("target") * np.float32(0.05 if item.index % 2 else 4))
        write_pcm(item.folder / audio_name(pcm_hash(pcm)), pcm)
        hashes = item.trial.hashes | ({} if item.target_absent else {"headset": pcm_hash(pcm)})
        items.append(imported_item(replace(item.trial, hashes=hashes), build.root))
    report = StoredScores(dataclasses.replace(build, items=tuple(items)), tmp_path, Workers(1), quick=False).report()
    assert report.groups[0].systems == ("headset", "mixture", "silence")
    overall = report.systems["headset"].overall
    assert overall["target_level_db"].value == pytest.approx(0, abs=0.3)
    assert (overall["target_lost_rate"].value, overall["absent_silent_rate"].value) == (0, 1)
    assert overall["selectivity_db"].value > 35
