"""A script written against the release's commands keeps working. New commands and optional flags pass."""

import pytest
from release import surface
from release.pinned import LATEST, read, rightvoice

RELEASED = read(LATEST / "commands.json")


def assert_takes_the_same(name, released, current):
    for key in ("is_flag", "multiple", "nargs", "default"):
        assert current[key] == released[key], f"{name}: {key}"
    assert released["required"] or not current["required"], f"{name} has become required"
    assert set(released.get("envvars", [])) <= set(current.get("envvars", [])), name
    if "choices" in released and "choices" in current:
        assert set(released["choices"]) <= set(current["choices"]), name


@pytest.mark.parametrize("name", RELEASED)
def test_a_command_keeps_its_arguments_and_flags(name):
    released, current = RELEASED[name], surface.commands()[name]
    assert released["options"].keys() <= current["options"].keys()
    for flag, option in current["options"].items():
        if flag in released["options"]:
            assert_takes_the_same(flag, released["options"][flag], option)
        else:
            assert not option["required"], f"{flag} is new and required"
    count = len(released["arguments"])
    for number, pair in enumerate(zip(released["arguments"], current["arguments"][:count], strict=True), 1):
        assert_takes_the_same(f"argument {number}", *pair)
    assert not any(each["required"] for each in current["arguments"][count:])


def test_rightvoice_build_names_the_build(tmp_path):
    done = rightvoice("report", folder=tmp_path, statuses=[2], RIGHTVOICE_BUILD="not-a-build")
    assert "not-a-build" in done.stderr


def test_another_package_registers_a_system_by_its_entry_point(tmp_path):
    package = tmp_path / "site" / "outsider-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: outsider\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[rightvoice.systems]\noutside-system = outsider:extract\n")
    (package.parent / "outsider.py").write_text("def extract(mixture, sample):\n    return mixture\n")
    listed = rightvoice("run", "--list", folder=tmp_path, PYTHONPATH=package.parent).stdout.split()
    assert {"outside-system", *read(LATEST / "systems.json")} <= set(listed)
