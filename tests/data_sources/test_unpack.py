import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from support.mock_corpora import plain_zip, split_zip, tar_gz, write_tree

from rightvoice.data_sources.corpus import keep_all
from rightvoice.data_sources.fetch.unpack import pieces_of, unpack, unpacking
from rightvoice.errors import RightVoiceError

PACKERS = {
    "tar": lambda files: {"a.tar.gz": tar_gz(files)},
    "zip": lambda files: {"a.zip": plain_zip(files)},
    "split": lambda files: split_zip("a", files, 3),
}
EVERY_FORMAT = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
FILES = {f"top/{number}.bin": np.random.default_rng(number).bytes(30_000 * number) + bytes(5000) for number in range(5)}


def unpacked(archive, out):
    with unpacking(archive, out, keep_all) as destination:
        unpack(archive.name, pieces_of(archive), destination)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def saved(folder, pieces):
    return write_tree(folder, pieces) / list(pieces)[-1]


@EVERY_FORMAT
def test_files_come_back_whole(tmp_path, pack):
    assert unpacked(saved(tmp_path, pack(FILES | {"__MACOSX/top/._0.bin": b"junk"})), tmp_path / "out") == FILES


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP's zip, which made FSD50K's archives")
@pytest.mark.parametrize("flags", [[], ["-0"], ["-fz"]], ids=["deflate", "stored", "zip64"])
def test_split_zips_made_by_zip_itself(tmp_path, flags):
    # So many names that their list spans two pieces.
    files = FILES | {f"top/{'long name ' * 12}{number}": b"" for number in range(400)}
    write_tree(tmp_path, files)
    subprocess.run(["zip", "-qr", "-s", "64k", *flags, "a.zip", "top"], cwd=tmp_path, check=True)
    assert len(pieces_of(tmp_path / "a.zip")) > 5
    assert unpacked(tmp_path / "a.zip", tmp_path / "out") == files


@EVERY_FORMAT
@pytest.mark.parametrize("name", ["../escaped", "top/../../escaped", "..\\escaped", "{tmp}/escaped"])
def test_members_that_would_land_outside_are_refused(tmp_path, pack, name):
    archive = saved(tmp_path, pack({name.format(tmp=tmp_path): "x" * 99}))
    with pytest.raises(RightVoiceError, match="outside the folder"):
        unpacked(archive, tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_links_and_special_files_are_never_made(tmp_path, capsys):
    link, pipe = tarfile.TarInfo("up"), tarfile.TarInfo("pipe")
    link.type, link.linkname, pipe.type = tarfile.SYMTYPE, "..", tarfile.FIFOTYPE
    archive = saved(tmp_path, {"a.tgz": tar_gz({"up/escaped": "x"}, link, pipe)})
    assert unpacked(archive, tmp_path / "out") == {"up/escaped": b"x"}
    assert not (tmp_path / "escaped").exists()
    assert "not unpacked: up, pipe" in capsys.readouterr().err


@EVERY_FORMAT
@pytest.mark.parametrize(
    "harm", [lambda data: data[:-30], lambda data: data[:999] + b"?!" + data[1001:], lambda _: b""]
)
def test_damage_is_noticed(tmp_path, pack, harm):
    archive = saved(tmp_path, pack(FILES))
    archive.write_bytes(harm(archive.read_bytes()))
    with pytest.raises(RightVoiceError, match="damaged or cut short"):
        unpacked(archive, tmp_path / "out")


def test_a_missing_piece_is_named(tmp_path):
    archive = saved(tmp_path, split_zip("a", FILES, 3))
    (tmp_path / "a.z02").unlink()
    with pytest.raises(RightVoiceError, match=r"lacks a\.z02"):
        pieces_of(archive)
