"""What a report finds and warns of: weak buckets, and training data that overlaps the set."""

from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest
from support.invented import make_build, make_controls, make_scores, without_buckets

from rightvoice.dataset import imported_set
from rightvoice.dataset.items import AudibleCorpus
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.overlap import overlap_warnings
from rightvoice.scoring.views.report.notes import all_warnings
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.text import full_text
from rightvoice.system_info import SystemInfo


def labelled(build, buckets_of):
    return replace(build, items=tuple(replace(item, buckets=buckets_of(item)) for item in build))


def with_tallies(build, tallies_of):
    scores = make_scores(build, "mine")
    items = {item.id: msgspec.structs.replace(scores.items[item.id], tallies=tallies_of(item)) for item in build}
    return Scores(scores.run, items)


@pytest.mark.parametrize(("clips", "far"), [(12, 6), (12, 2), (96, 6), (96, 1)])
def test_a_collapse_in_a_thin_bucket_is_named_and_marked(clips, far):
    build = labelled(
        make_build(clips),
        lambda item: {"capture": "table" if item.index < far else "target_near", "codec": "ab"[item.index % 2]},
    )
    scores = with_tallies(build, lambda item: {"si_sdr": (-28.0 if item.index < far else 40.0, 1.0)})
    [sentence] = make_report(build, [scores]).systems["mine"].weakest
    assert sentence.startswith("Capture branch, table: SI-SDR -28.0 dB")
    assert f"({far} item" in sentence
    assert ("may be chance" in sentence) == (far < 5)


def test_with_no_bucket_to_compare_it_says_so():
    build = without_buckets(make_build(12))
    assert "too few items" in full_text(make_report(build, [make_scores(build, "mine")]))


@pytest.mark.parametrize("with_words", [True, False])
def test_bystanders_who_dilute_a_leak_do_not_make_their_absence_a_weakness(with_words):
    build = labelled(make_build(96), lambda item: {"bystander": ("none", "tv")[item.index % 2]})

    def tallies(item):
        bystander_words = 60.0 * (item.index % 2)
        words = {"wrong_voice_rate": (20.0, 40 + bystander_words), "wrong_voice_partner_rate": (20.0, 40.0)}
        return words if with_words else {"leak_events_per_min": (20.0, (40 + bystander_words) / 300)}

    assert make_report(build, [with_tallies(build, tallies)]).systems["mine"].weakest == ()


@pytest.mark.parametrize(("extra", "weakest"), [(0, ()), (5, ("Sex pairing, a", "against 56.2% in comparable items"))])
def test_a_bucket_is_held_against_the_items_that_it_applies_to(extra, weakest):
    """Nothing leaks in the third of the items that have no label, as in a gate's absent items."""
    build = labelled(make_build(96), lambda item: {"sex_pairing": ("a", "b", "n/a")[item.index % 3]})
    scores = with_tallies(build, lambda item: {"wrong_voice_rate": ((20.0 + extra, 20.0, 0.0)[item.index % 3], 40.0)})
    found = make_report(build, [scores]).systems["mine"].weakest
    assert len(found) == bool(weakest) and all(part in found[0] for part in weakest)


def test_a_warning_that_differs_only_by_a_name_is_given_once():
    build = without_buckets(make_build(24))
    [warning] = all_warnings(make_report(build, [make_scores(build, "mine"), *make_controls(build, recogniser=None)]))
    assert warning.startswith("oracle, mixture, silence: Scored without words. `rightvoice score --system NAME`")


def test_evidence_comes_before_extremes():
    build = labelled(
        make_build(96),
        lambda item: {"capture": "target_far" if item.index < 7 else "call", "codec": "ab"[item.index == 50]},
    )

    def tallies(item):
        kept = 0.09 if item.index < 7 else 0.0 if item.index == 50 else 0.9
        return {"target_word_recall": (100 * kept, 100.0), "si_sdr": (-30.0 if item.index == 50 else 10.0, 1.0)}

    [sentence] = make_report(build, [with_tallies(build, tallies)]).systems["mine"].weakest
    assert "Target recall 9.0%" in sentence and sentence.endswith("(7 items).")


def test_a_small_gap_or_a_small_improvement_is_no_weakness():
    build = labelled(make_build(96), lambda item: {"codec": "ab"[item.index % 2]})

    def tallies(item):
        return {"si_sdr": (10.0 + item.index % 2 / 5, 1.0), "si_sdr_improvement": (10.0 * (item.index % 2), 1.0)}

    assert make_report(build, [with_tallies(build, tallies)]).systems["mine"].weakest == ()


def simulated(subsets):
    splits = frozenset(subsets) - {"all"}
    corpora = AudibleCorpus("speech is from", "LibriTTS-R", splits), AudibleCorpus("noise is from", "FSD50K eval")
    return replace(without_buckets(make_build(4)), corpora=corpora)


def imported(source, recording="call-1"):
    return SimpleNamespace(corpora=tuple(imported_set._corpora(source, [SimpleNamespace(recording=recording)])))


OFFICIAL = simulated(["dev", "test"])


@pytest.mark.parametrize(
    ("build", "corpus", "said"),
    [
        (
            OFFICIAL,
            "LibriSpeech",
            "same readers in the same splits. It names no split: if it was trained on dev or test",
        ),
        (OFFICIAL, "Libri2Mix", "It names no split"),
        (OFFICIAL, "LibriSpeech train-100", None),
        (OFFICIAL, "LibriTTS-R train_clean_360 and dev-clean", "Both use dev data"),
        (simulated(["train"]), "Libri2Mix train-360", "Both use train data"),
        (simulated(["all"]), "LibriSpeech train-100", "It is not known"),
        (OFFICIAL, "DNS Challenge", "LibriVox"),
        (OFFICIAL, "FSD50K", "noise is from FSD50K eval"),
        (OFFICIAL, "FSD50K dev", None),
        *((OFFICIAL, corpus, None) for corpus in ("AMI", "WSJ0", "VoxCeleb", "WHAM!", "")),
        (imported("AMI test meetings, headset mix"), "AMI", "if it was trained on test data"),
        (imported("AMI test meetings, headset mix"), "AMI train", None),
        (imported("Own recordings", "EN2001a"), "AMI", "named like those of AMI"),
        (imported("Own recordings"), "AMI", None),
        (imported("LibriMix wav16k/min/test/mix_both"), "WHAM!", "noise"),
        (imported("LibriMix wav16k/min/test/mix_clean"), "WHAM!", None),
        (imported("Harper Valley"), "HarperValley", "recordings are from Harper Valley"),
    ],
)
def test_training_data_is_held_against_what_is_heard_in_the_set(build, corpus, said):
    assert [said in warning for warning in overlap_warnings(build, [corpus])] == ([True] if said else [])


def test_an_overlap_marks_the_row():
    scores = make_scores(OFFICIAL, "mine", info=SystemInfo(name="mine", trained_on=("LibriSpeech", "WSJ0")))
    text = " ".join(full_text(make_report(OFFICIAL, [scores])).split())
    assert "mine (possible training overlap)" in text
    assert text.count("Trained on") == 1
