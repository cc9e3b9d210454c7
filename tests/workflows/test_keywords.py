"""Keywords of the API that stand for flags."""

from dataclasses import replace

import pytest

import rightvoice


def test_edition_exclude_margins_and_optional_metrics(corpus, tmp_path):
    def build(name, **more):
        return rightvoice.build(seed=1, out=tmp_path / name, clips=1, words=False, jobs=1, **corpus._asdict(), **more)

    first = build("first", edition=2)
    assert build("second").id == first.id
    assert build("apart", exclude=first)[0].target_reader not in (first[0].target_reader, *first[0].partner_readers)

    floor = rightvoice.score(first, "mixture", words=False, jobs=1)
    margins = rightvoice.compare(first, floor, floor, margins={"si_sdr": 2, "selectivity_db": None}).margins
    assert margins["si_sdr"] == 2 and "selectivity_db" not in margins
    with pytest.raises(rightvoice.RightVoiceError, match="no choice of --with"):
        rightvoice.score(first, "mixture", words=False, with_metrics=["mos"])


def test_the_ideal_mask_control_never_replaces_a_users_system_of_that_name(speech_build, tmp_path):
    few = replace(speech_build, items=speech_build.items[:2])
    options = {"words": False, "jobs": 1, "scores_dir": tmp_path}
    mine = rightvoice.score(few, "ideal-mask", lambda mixture, sample: mixture, **options)
    with pytest.raises(rightvoice.RightVoiceError, match="a system of yours"):
        rightvoice.score(few, "ideal-mask", **options)
    assert rightvoice.load_scores(few, "ideal-mask", scores_dir=tmp_path) == mine
