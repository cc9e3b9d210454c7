import io
import json
import shutil
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.si_sdr import si_sdr
from rightvoice.scoring.outputs.check import check_outputs
from rightvoice.scoring.outputs.find import FolderOutputs, find_outputs
from rightvoice.scoring.outputs.read import check_header, checked_array, decode
from rightvoice.scoring.pipeline.delay import find_delay


@pytest.fixture
def item(toy):
    return toy[0]


@pytest.fixture
def clean(item):
    return item.audio("mixture")


def encoded(samples, rate=16_000, subtype="PCM_16", format="WAV"):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype=subtype, format=format)
    return bytearray(buffer.getvalue())


def with_data_size(data, size):
    at = data.index(b"data") + 4
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


@pytest.fixture
def read(item, tmp_path):
    def read_bytes(data, channel=None):
        (tmp_path / "output.wav").write_bytes(data)
        return decode(tmp_path / "output.wav", item, channel).at_16k()

    return read_bytes


@pytest.mark.parametrize(
    ("format", "subtype"),
    [
        *[("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        ("WAVEX", "PCM_24"),
        ("WAVEX", "FLOAT"),
        ("RF64", "PCM_16"),
        ("RF64", "FLOAT"),
        ("FLAC", "PCM_16"),
        ("FLAC", "PCM_24"),
        ("AIFF", "PCM_16"),
    ],
)
def test_every_lossless_form_gives_the_same_samples(read, clean, format, subtype):
    assert np.array_equal(read(encoded(clean, subtype=subtype, format=format)), clean)


def test_floats_above_one_are_not_clipped(read, clean):
    assert np.array_equal(read(encoded(clean * 32_768, subtype="FLOAT")), clean * 32_768)


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 48_000, 192_000])
def test_another_rate_is_resampled_without_delay(read, item, rate):
    target = item.audio("target")
    assert si_sdr(read(encoded(soxr.resample(target, 16_000, rate), rate, "FLOAT")), target) > 45


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_a_long_recording_is_resampled_as_it_is_read_and_the_joins_do_not_show(read, clean, monkeypatch, rate):
    data = encoded(soxr.resample(clean, 16_000, rate), rate, "FLOAT")
    whole = read(data)
    monkeypatch.setattr("rightvoice.scoring.outputs.read._LONGEST_WHOLE_S", 1)
    monkeypatch.setattr("rightvoice.scoring.outputs.read._PIECE_S", 3)
    monkeypatch.setattr("rightvoice.formats.audio_files.BLOCK_FRAMES", 10_000)
    np.testing.assert_allclose(read(data)[100:-100], whole[100:-100], atol=1e-5)


def test_empty_files_are_empty(read):
    no_frames = encoded(np.zeros(0))
    tagged = no_frames + b"LIST" + struct.pack("<I", 400) + b"INFO" + b"x" * 396
    assert [len(read(data)) for data in (b"", no_frames, tagged, encoded(np.zeros(100)))] == [0, 0, 0, 0]


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000, 4_096])
@pytest.mark.parametrize(("format", "subtype"), [("WAV", "PCM_16"), ("WAV", "FLOAT"), ("WAVEX", "PCM_24")])
def test_audio_after_a_pipes_or_a_stale_header_is_read(read, clean, size, format, subtype):
    assert np.array_equal(read(with_data_size(encoded(clean, subtype=subtype, format=format), size)), clean)


def test_leading_silence_after_a_pipes_header_is_not_taken_for_metadata(read, item):
    assert np.array_equal(read(with_data_size(encoded(item.audio("partner")), 0)), item.audio("partner"))


def test_rf64_from_a_pipe(read, clean):
    data = encoded(clean, format="RF64")
    sizes = data.index(b"ds64") + 8
    data[sizes : sizes + 24] = bytes(24)
    assert np.array_equal(read(data), clean)


def test_flac_from_a_pipe(read, clean):
    class Pipe:
        data = b""

        def write(self, more):
            self.data += more

    pipe = Pipe()
    with av.open(pipe, "w", format="flac") as container:
        stream = container.add_stream("flac", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray((clean[None] * 32_768).astype(np.int16), format="s16", layout="mono")
        frame.sample_rate = 16_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.array_equal(read(pipe.data), clean)


@pytest.mark.parametrize("trailer", [b"LIST" + struct.pack("<I", 300) + b"x" * 300, b"TAG" + b"x" * 125, b"ID3\3" * 99])
def test_metadata_after_the_audio_is_not_audio(read, clean, trailer):
    assert np.array_equal(read(encoded(clean) + trailer), clean)


@pytest.mark.parametrize("name", ["toy-0.wav", "toy-0.webm"])
def test_an_output_is_read_by_its_content_and_on_its_containers_clock(item, tmp_path, name):
    """Opus in WebM, without the packets of the pause before the partner speaks."""
    partner = item.audio("partner")
    with av.open(tmp_path / name, "w", format="webm") as container:
        stream = container.add_stream("libopus", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(partner[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 16_000, 0
        packets = [*stream.encode(frame), *stream.encode(None)]
        container.mux([*packets[:10], *packets[120:]])
    output = decode(find_outputs(tmp_path, [item.id]).files[item.id], item, None).at_16k()
    assert abs(find_delay(output, item.audio("mixture")).samples) < 160


def test_channels(read, item, clean):
    assert np.array_equal(read(encoded(np.stack([clean, clean], axis=1))), clean)
    different = encoded(np.stack([clean, item.audio("target")], axis=1))
    assert np.array_equal(read(different, channel=1), item.audio("target"))
    with pytest.raises(RightVoiceError, match=r"2 channels differ.*--channel"):
        read(different)
    with pytest.raises(RightVoiceError, match="no channel 2"):
        read(different, channel=2)
    with pytest.raises(RightVoiceError, match="channels differ"):
        read(encoded(np.stack([clean, -clean], axis=1) * 1e-6, subtype="FLOAT"))


def test_length_may_be_off_by_a_second_and_no_more(read, clean):
    assert len(read(encoded(clean[:-16_000]))) == 80_000
    assert len(read(encoded(np.pad(clean, (0, 16_000))))) == 112_000
    with pytest.raises(RightVoiceError, match=r"0\.500 times"):
        read(encoded(clean[:48_000]))
    with pytest.raises(RightVoiceError, match=r"2\.000 times.*sample rate"):
        read(encoded(clean, rate=8_000))


@pytest.mark.parametrize("format", ["WAV", "RF64", "FLAC"])
@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_file_cut_off_is_refused_even_within_the_second(read, clean, format, share):
    data = encoded(clean, format=format)
    with pytest.raises(RightVoiceError, match="cut off"):
        read(data[: int(len(data) * share)])


def test_a_header_whose_audio_is_gone_is_not_silence(read, clean):
    with pytest.raises(RightVoiceError, match=r"cut off.*0\.000"):
        read(encoded(clean)[:44])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_numbers(read, clean, value):
    clean[-1] = value
    with pytest.raises(RightVoiceError, match=r"output\.wav: it holds NaN"):
        read(encoded(clean, subtype="FLOAT"))


@pytest.mark.parametrize("data", [b"Traceback (most recent call last)\n", b"\n", b"RIFF\0\0\0\0WAVE", bytes(5_000)])
def test_what_is_not_audio(read, data):
    with pytest.raises(RightVoiceError, match=r"output\.wav: it is not audio"):
        read(data)


@pytest.mark.parametrize("declared", [0, 3 * 3_600 * 32_000])
def test_hours_of_audio_are_refused_from_the_header(item, tmp_path, declared):
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(with_data_size(encoded(np.zeros(0)), declared))
        file.truncate(44 + 3 * 3_600 * 32_000)
    with pytest.raises(RightVoiceError, match=r"1800\.000 times"):
        check_header(tmp_path / "long.wav", item)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 79), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_header_is_read_or_refused_and_never_silence(tmp_path_factory, damage):
    data = encoded(np.full(4_000, 0.25), subtype="FLOAT")
    for position, value in damage:
        data[position] = value
    path = tmp_path_factory.getbasetemp() / "damaged.wav"
    path.write_bytes(data)
    try:
        samples = decode(path, None, None).at_16k()
    except RightVoiceError:
        return
    assert samples.any()


def test_arrays_are_held_to_the_same_rules(item, clean):
    assert np.array_equal(checked_array(item, clean[None].astype(np.float64)), clean)
    assert np.allclose(checked_array(item, (clean * 32768).astype(np.int16)), clean, atol=2**-15)
    for wrong in (np.stack([clean, clean]), clean[:100], clean * np.nan, clean.astype(np.complex64), None):
        with pytest.raises(RightVoiceError, match=item.id):
            checked_array(item, wrong)


def found_among(folder, *names, ids=("a-1", "a-10")):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return {key: path.relative_to(folder).as_posix() for key, path in find_outputs(folder, ids).files.items()}


@pytest.mark.parametrize(
    "pattern", ["{}.WAV", "{}.flac", "{}_model.wav", "enhanced_{}.wav", "{}/output.wav", "x/{}.wav"]
)
def test_outputs_are_found_under_other_names(tmp_path, pattern):
    names = {key: pattern.format(key) for key in ("a-1", "a-10")}
    assert found_among(tmp_path, *names.values(), "._a-1.wav", "__MACOSX/a-10.wav", "a-1.txt") == names


def test_inputs_beside_the_outputs_are_never_taken_for_them(tmp_path):
    assert found_among(tmp_path, "a-1/mixture.wav", "a-1/out.wav", "a-10/mixture.wav") == {"a-1": "a-1/out.wav"}


def test_a_gap_is_not_filled_from_another_system(tmp_path):
    assert found_among(tmp_path, "a-1.wav", "old/a-1.wav", "old/a-10.wav") == {"a-1": "a-1.wav"}


def test_two_files_for_an_item_are_named_as_near_matches(toy, write_outputs):
    folder = write_outputs()
    shutil.copy(folder / "toy-3.wav", folder / "toy-3_b.wav")
    (folder / "toy-3.wav").rename(folder / "toy-3_a.wav")
    with pytest.raises(RightVoiceError, match=r"missing: toy-3\..*toy-3_a\.wav, toy-3_b\.wav"):
        check_outputs(toy, FolderOutputs(folder))


def test_the_builds_own_items_are_not_outputs(toy):
    with pytest.raises(RightVoiceError, match="10 of the outputs are missing"):
        check_outputs(toy, FolderOutputs(toy.root / "items"))


def test_check_names_missing_items_with_the_runners_reasons(cli, toy, write_outputs):
    folder = write_outputs(items=toy.items[2:])
    (folder / "system.json").write_text(json.dumps({"name": "x", "failures": {"toy-1": "out of memory"}}))
    refused = cli("check", "--build", toy.root, "--outputs", folder)
    assert refused.exit_code == 2
    assert "toy-0, toy-1" in refused.stderr and "toy-1 (out of memory)" in refused.stderr
    allowed = cli("check", "--build", toy.root, "--outputs", folder, "--allow-missing")
    assert allowed.exit_code == 0 and "8 outputs can be scored" in allowed.stdout and "Partial" in allowed.stdout


def test_check_lists_every_fault_at_once(cli, toy, write_outputs, clean):
    folder = write_outputs()
    (folder / "toy-1.wav").write_text("oops")
    (folder / "toy-2.wav").write_bytes(encoded(clean * np.nan, subtype="FLOAT"))
    result = cli("check", "--build", toy.root, "--outputs", folder)
    assert result.exit_code == 2 and "toy-1.wav: it is not audio" in result.stderr
    assert "toy-2.wav: it holds NaN" in result.stderr


def test_check_says_what_scoring_will_do(toy, write_outputs, clean):
    folder = write_outputs()
    (folder / "toy-1.wav").write_bytes(b"")
    (folder / "toy-2.wav").write_bytes(encoded(clean[::2], rate=8_000))
    (folder / "toy-3.wav").write_bytes(encoded(clean[:-480]))
    assert check_outputs(toy, FolderOutputs(folder)).notes == (
        "1 of 10 outputs are empty, and count as silence.",
        "1 of 10 outputs are resampled from 8000 Hz.",
        "1 of 10 outputs are padded, by up to 0.030 s.",
    )
