"""What a report finds and warns of: weak buckets, and training data that overlaps the set."""

from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest
from support.invented import make_build, make_controls, make_scores, shifted, without_buckets

from rightvoice.dataset.manifest import SourceInfo
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.notes import all_warnings
from rightvoice.scoring.views.report.overlap import overlap_warnings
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
    assert "thin" in sentence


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


def test_a_warning_that_differs_only_by_a_name_is_given_once():
    build = without_buckets(make_build(24))
    [warning] = all_warnings(make_report(build, [make_scores(build, "mine"), *make_controls(build, recogniser=None)]))
    assert warning.startswith("oracle, mixture, silence: Scored without words. `rightvoice score --system NAME`")


def test_long_files_are_in_their_own_order():
    build = without_buckets(make_build(24, long=3))
    long = [item.id for item in build if item.kind == "long"]
    scores = [
        shifted(make_scores(build, "steady", leaks=0.0), long),
        shifted(make_scores(build, "tires"), long, target_wer=2),
    ]
    report = make_report(build, scores)
    assert report.groups[0].systems == ("tires", "steady")
    long_files = full_text(report).split("Long files")[1]
    assert long_files.index("steady") < long_files.index("tires")


def simulated(subsets):
    build = labelled(make_build(4), lambda item: {"reader_subset": subsets[item.index % len(subsets)]})
    named = {"speech": "LibriTTS-R", "timelines": "AMI manual annotations", "noise": "FSD50K eval"}
    sources = {kind: SourceInfo(name, "0", 1) for kind, name in named.items()}
    return replace(build, info=msgspec.structs.replace(build.info, sources=sources))


class Imported(list):
    def __init__(self, source, recording="call-1"):
        super().__init__([SimpleNamespace(trial=SimpleNamespace(recording=recording))])
        self.imported = SimpleNamespace(source=source)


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
        (Imported("AMI test meetings, headset mix"), "AMI", "if it was trained on test data"),
        (Imported("AMI test meetings, headset mix"), "AMI train", None),
        (Imported("Own recordings", "EN2001a"), "AMI", "named like those of AMI"),
        (Imported("Own recordings"), "AMI", None),
        (Imported("LibriMix wav16k/min/test/mix_both"), "WHAM!", "noise"),
        (Imported("LibriMix wav16k/min/test/mix_clean"), "WHAM!", None),
        (Imported("Harper Valley"), "HarperValley", "recordings are from Harper Valley"),
    ],
)
def test_training_data_is_held_against_what_is_heard_in_the_set(build, corpus, said):
    assert [said in warning for warning in overlap_warnings(build, [corpus])] == ([True] if said else [])


def test_an_overlap_marks_the_row():
    scores = make_scores(OFFICIAL, "mine", info=SystemInfo(name="mine", trained_on=("LibriSpeech", "WSJ0")))
    text = " ".join(full_text(make_report(OFFICIAL, [scores])).split())
    assert "mine (possible training overlap)" in text
    assert text.count("Trained on") == 1
