"""A program written against the release's `rightvoice.__all__` keeps working. Additions pass."""

import pytest
from release import surface
from release.pinned import LATEST, read

import rightvoice

RELEASED = read(LATEST / "api.json")
# CHANGELOG.md has this one: the delay is found unless it is given.
next(each for each in RELEASED["score_item"]["parameters"] if each["name"] == "delay_samples")["default"] = "None"
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")


def assert_same_calls_work(released, current):
    assert [each for each in released if each not in current] == []
    by_position = [each for each in released if each["kind"] in POSITIONAL]
    assert current[: len(by_position)] == by_position
    added = [each for each in current if each not in released and not each["kind"].startswith("VAR_")]
    assert [each["name"] for each in added if each["default"] is None] == []


@pytest.mark.parametrize("name", RELEASED)
def test_a_public_name_is_kept_with_its_signature(name):
    assert name in rightvoice.__all__
    released, current = RELEASED[name], surface.describe(name)
    assert released.keys() == current.keys()
    assert released.get("value") == current.get("value")
    # The docs never make a Build, an Item or a result directly, so these have no parameters on record.
    if released.get("parameters"):
        assert_same_calls_work(released["parameters"], current["parameters"])
    assert set(released.get("attributes", [])) <= set(current.get("attributes", []))
    for method, parameters in released.get("methods", {}).items():
        assert_same_calls_work(parameters, current["methods"][method])


def test_the_error_is_an_exception_that_keeps_its_three_parts():
    error = rightvoice.RightVoiceError("a.wav", "it is not audio", "Write it again")
    assert isinstance(error, Exception)
    assert (error.subject, error.cause, error.remedy) == ("a.wav", "it is not audio", "Write it again")
