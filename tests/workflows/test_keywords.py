"""Keywords of the API that stand for flags."""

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


def test_a_system_cannot_take_a_controls_name(speech_build, tmp_path):
    with pytest.raises(rightvoice.RightVoiceError, match="a control's name"):
        rightvoice.score(speech_build, "ideal-mask", lambda mixture, sample: mixture, words=False, scores_dir=tmp_path)
