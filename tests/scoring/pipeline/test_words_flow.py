"""The words of a scoring: when they are transcribed, kept, given or exported."""

import numpy as np
import pytest
from support.planted_changes import leaky

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.store import folders


def test_words_survive_a_scoring_without_them(score, write_outputs, recogniser, scored, pooled, capsys):
    folder = write_outputs(leaky)
    with_words = score(folder, recogniser=recogniser)
    assert pooled(with_words, "wrong_voice_rate") == pooled(with_words, "target_word_recall") == 1
    assert score(folder).run.signature.recogniser is None
    assert "another signature" in capsys.readouterr().err
    scored.clear()
    assert score(folder, recogniser=recogniser) == with_words
    assert scored == []


def test_the_same_samples_are_transcribed_once_per_recogniser(score, write_outputs, recogniser):
    folder = write_outputs(leaky)
    score(folder, recogniser=recogniser)
    calls = len(recogniser.calls)
    score(folder, name="copy", recogniser=recogniser)
    assert len(recogniser.calls) == calls > 0
    recogniser.identity = "another"
    score(folder, recogniser=recogniser)
    assert len(recogniser.calls) == 2 * calls


def test_a_higher_scorer_version_replaces_the_scores_and_keeps_the_transcripts(
    score, write_outputs, recogniser, scored, root, monkeypatch, capsys
):
    folder = write_outputs(leaky)
    old = score(folder, recogniser=recogniser)
    calls, version = len(recogniser.calls), old.run.signature.scorer_version
    for module in ("job", "measure"):
        monkeypatch.setattr(f"rightvoice.scoring.pipeline.{module}.SCORER_VERSION", version + 1)
    assert folders.load_scores(root, "mine") == old
    scored.clear()
    new = score(folder, recogniser=recogniser)
    assert (len(scored), len(recogniser.calls), new.items) == (10, calls, old.items)
    assert folders.load_scores(root, "mine").run.signature.scorer_version == version + 1
    assert f"replaces the full scoring of mine by scorer version {version}" in capsys.readouterr().err


def test_a_voice_that_the_vad_misses_is_transcribed_and_noise_is_not(score, write_outputs, recogniser, pooled):
    faint = score(write_outputs(lambda item: item.audio("target") + item.audio("partner") / 30), recogniser=recogniser)
    assert faint.items["toy-9"].tallies["wrong_voice_rate"] == (1, 1)
    noise = score(write_outputs(lambda item: item.audio("others") * 100), recogniser=recogniser)
    assert pooled(noise, "wrong_voice_rate") == pooled(noise, "invented_per_min") == 0


def test_a_recogniser_failure_fails_the_item_and_is_retried(score, write_outputs, recogniser, root):
    folder, working = write_outputs(leaky), recogniser.transcribe
    recogniser.transcribe = lambda samples: (
        working(samples) if recogniser.calls else recogniser.calls.append(1) or 1 / 0
    )
    with pytest.raises(RightVoiceError, match=r"toy-0.*recogniser failed"):
        score(folder, recogniser=recogniser)
    saved = folders.load_scores(root, "mine")
    assert saved.run.missing == ("toy-0",) and saved.items["toy-0"].tallies == {}
    assert score(folder, recogniser=recogniser).run.missing == ()


def test_given_transcripts_replace_the_recogniser_and_move_with_the_delay(
    score, write_outputs, recogniser, tmp_path, pooled
):
    folder = write_outputs(lambda item: np.pad(leaky(item), (12_000, 0)))
    ctm = tmp_path / "words.ctm"
    ctm.write_text("".join(f"toy-{index} 1 1.75 0.5 One,\n" for index in range(9)))
    with pytest.raises(RightVoiceError, match=r"toy-9.*transcripts do not name it"):
        score(folder, recogniser=recogniser, transcripts=ctm)
    ctm.write_text(ctm.read_text() + "toy-9 1 0 0 @\n")
    scores = score(folder, recogniser=recogniser, transcripts=ctm)
    assert (pooled(scores, "target_word_recall"), pooled(scores, "wrong_voice_rate")) == (1, 0)
    assert scores.run.signature.settings["transcripts"] == "given"


@pytest.mark.parametrize("suffix", [".ctm", ".json"])
def test_exported_words_score_the_same(cli, toy, write_outputs, recogniser, tmp_path, root, monkeypatch, suffix):
    monkeypatch.setattr("rightvoice.recogniser.load.load_recogniser", lambda *_, **__: recogniser)
    heard, reference = tmp_path / f"heard{suffix}", tmp_path / f"reference{suffix}"
    folder = write_outputs(lambda item: np.pad(leaky(item), (12_000, 0)))
    common = ["score", "--build", toy.root, "--scores", root, "--outputs", folder, "--jobs", 1]
    assert cli(*common, "--system", "a", "--export-transcripts", heard, "--export-reference", reference).exit_code == 0
    assert cli(*common, "--system", "b", "--transcripts", heard).exit_code == 0
    assert folders.load_scores(root, "a").items == folders.load_scores(root, "b").items
    assert "1.75" in reference.read_text() and "two" not in reference.read_text()
