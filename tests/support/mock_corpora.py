"""Small, generated stand-ins for the four official corpora, in their published layouts and archive formats."""

import io
import json
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import soundfile

CC0 = "http://creativecommons.org/publicdomain/zero/1.0/"
CC_BY = "http://creativecommons.org/licenses/by/3.0/"
CC_BY_NC = "http://creativecommons.org/licenses/by-nc/3.0/"
SAMPLING = "http://creativecommons.org/licenses/sampling+/1.0/"
PIANO = "Piano,Keyboard_(musical),Musical_instrument,Music"
# id: labels, licence, seconds, title
EVAL_CLIPS = {
    101: ("Rain,Water", CC0, 3, "rain on a roof"),
    102: ("Idling,Engine", CC_BY, 3, "van"),
    103: (PIANO, CC_BY, 6, "waltz"),
    104: ("Rain,Water", CC_BY_NC, 3, "drizzle"),
    105: ("Wind", SAMPLING, 3, "gale"),
    106: ("Speech,Human_voice", CC0, 3, "reading"),
    107: ("Chatter,Human_group_actions", CC0, 3, "cafe"),
    108: ("Hi-hat,Cymbal,Percussion,Musical_instrument,Music", CC0, 6, "open"),
    109: (PIANO, CC0, 6, "piano_ff_C#4.wav"),
    110: ("Train,Rail_transport,Vehicle", CC0, 3, "platform announcement"),
    111: ("Knock,Door", CC0, 0.4, "knock"),
}
DEV_CLIPS = {201: ("Fire", CC0, 3, "embers")}
READERS = {"dev-clean": (11, 12), "dev-other": (13, 14), "test-clean": (21, 22), "test-other": (23, 24)}
TRAIN_READERS = {"train-clean-100": (31,), "train-clean-360": (32,), "train-other-500": (33,)}
FAILED_UTTERANCE = "11_100_000001_000000"
NITE = 'xmlns:nite="http://nite.sourceforge.net/"'


def wav(samples, rate=16_000):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format="WAV")
    return buffer.getvalue()


def hiss(seconds, seed=0, rate=16_000):
    return wav(np.random.default_rng(seed).normal(0, 0.05, round(seconds * rate)), rate)


def voice(seconds, seed, rate=24_000):
    """Buzzing phrases of syllables, with pauses between them."""
    rng = np.random.default_rng(seed)
    parts = [np.zeros(rate // 5)]
    while sum(map(len, parts)) < seconds * rate:
        time = np.arange(round(rng.choice([0.3, 0.6, 1.1, 1.7, 2.4]) * rate), dtype=np.float32) / rate
        buzz = (time * rng.uniform(100, 220)) % 1 - 0.5
        parts += [0.3 * buzz * (0.6 + 0.4 * np.sin(25 * time)), np.zeros(rate // 4)]
    return np.concatenate(parts)


def response(seed):
    samples = np.random.default_rng(seed).normal(0, 0.05, 4000) * np.exp(-np.arange(4000) / 700)
    samples[0] = 0.9
    return wav(samples)


def libritts_r(utterance_s, subsets=READERS):
    """Each archive's files."""
    listed = READERS | TRAIN_READERS
    rows = [f"{reader}\t{'FM'[reader % 2]}\t{subset}\tReader" for subset in listed for reader in listed[subset]]
    failed = "libritts_r_failed_speech_restoration_examples"
    archives = {
        "doc.tar.gz": {
            "LibriTTS_R/speakers.tsv": "\n".join(["READER\tGENDER\tSUBSET NAME", *rows]),
            "LibriTTS_R/README_libritts_r.txt": "A mock.",
            "LibriTTS_R/README_libritts.txt": "A mock.",
        },
        f"{failed}.tar.gz": {
            f"./{failed}/dev-clean_bad_sample_list.txt": f"./dev-clean/11/100/{FAILED_UTTERANCE}.wav\n"
        },
    }
    for subset, readers in subsets.items():
        files = archives[f"{subset.replace('-', '_')}.tar.gz"] = {}
        for reader in readers:
            for chapter in (100, 200):
                folder = f"LibriTTS_R/{subset}/{reader}/{chapter}"
                ids = [f"{reader}_{chapter}_000001_{number:06}" for number in range(4)]
                files[f"{folder}/{reader}_{chapter}.trans.tsv"] = "".join(f'{id}\t"No. 2\t"Number two\n' for id in ids)
                files[f"{folder}/._{ids[0]}.wav"] = "resource fork"
                # The table's last row has no audio.
                for number, id in enumerate(ids[:3]):
                    files[f"{folder}/{id}.wav"] = wav(voice(utterance_s, (reader, chapter, number)), 24_000)
                    files[f"{folder}/{id}.normalized.txt"] = '"Number two'
    return archives


def ami(minutes=8):
    """One meeting whose two speakers overlap, fall silent and say "yeah"."""
    rng = np.random.default_rng(0)
    spoken, now, turn = {"A": [], "B": []}, 0.0, 0
    while now < 60 * minutes:
        speaker, listener = ("AB", "BA")[turn % 2]
        length = 14.0 if turn % 7 == 0 else rng.uniform(2, 5)
        spoken[speaker].append((now, now + length, False))
        if 4 < length < 14:
            spoken[listener].append((now + 2, now + 2.4, True))
        now += length + (-1.4 if now // 120 % 2 else 0.3)
        turn += 1
    files = {"LICENCE.txt": "A mock.", "topics/ES2002a.topic.xml": "<unused/>"}
    for agent, words in spoken.items():
        name = f"ES2002a.{agent}"
        timed = (f'<w nite:id="w{n}" starttime="{a:.2f}" endtime="{b:.2f}">so</w>' for n, (a, b, _) in enumerate(words))
        acts = (
            f'<dact><nite:pointer href="da-types.xml#id(ami_da_{1 if short else 11})"/>'
            f'<nite:child href="{name}.words.xml#id(w{n})"/></dact>'
            for n, (_, _, short) in enumerate(words)
        )
        files[f"words/{name}.words.xml"] = f"<nite:root {NITE}>{''.join(timed)}</nite:root>"
        files[f"dialogueActs/{name}.dialog-act.xml"] = f"<nite:root {NITE}>{''.join(acts)}</nite:root>"
    return files


def fsd50k():
    """The files of the tables' archives and of each split's audio."""
    parts = {"ground_truth": {}, "metadata": {}}
    for split, clips in (("eval", EVAL_CLIPS), ("dev", DEV_CLIPS)):
        rows = "".join(f'{id},"{clip[0]}",/m/0\n' for id, clip in clips.items())
        infos = {
            id: {"title": title, "description": "<b>\n", "tags": ["mock"], "license": licence, "uploader": f"user {id}"}
            for id, (_, licence, _, title) in clips.items()
        }
        parts["ground_truth"][f"FSD50K.ground_truth/{split}.csv"] = f"fname,labels,mids\n{rows}"
        parts["metadata"][f"FSD50K.metadata/{split}_clips_info_FSD50K.json"] = json.dumps(infos)
        parts[split] = {f"FSD50K.{split}_audio/{id}.wav": hiss(clip[2], id, 8000) for id, clip in clips.items()}
    return parts


def reverbdb(top=""):
    """Microphone 03 lies in a drawer, and position 1 was measured on two days."""
    files = {f"{top}read_me.txt": "A mock."}
    for room in ("VUT_FIT_L207", "VUT_FIT_Q301"):
        for position in ("SpkID01_20170901_S", "SpkID01_20180301_T", "SpkID04_20170902_S", "SpkID05_20170903_S"):
            for microphone in (1, 2, 3):
                folder = f"{top}{room}/MicID01/{position}/{microphone:02}"
                seen = "fully boxed" if microphone == 3 else "visible"
                files[f"{folder}/mic_meta.txt"] = (
                    f"$EnvMicID\t{microphone}\n$EnvMic{microphone}SpeakerVisibility\t{seen}\n"
                )
                files[f"{folder}/silence/silence_16kHz_60sec.v00.wav"] = hiss(0.2)
                for take in (0, 1):
                    files[f"{folder}/RIR/IR_sweep_15s_45Hzto22kHz_FS16kHz.v0{take}.wav"] = response(len(files))
    return files


def official_archives(utterance_s=0.3):
    """Every archive's bytes, by its official name."""
    noise = fsd50k()
    return {
        **{name: tar_gz(files) for name, files in libritts_r(utterance_s).items()},
        **{name: tar_gz(files) for name, files in libritts_r(0.3, TRAIN_READERS).items()},
        "ami_public_manual_1.6.2.zip": plain_zip(ami()),
        "FSD50K.ground_truth.zip": plain_zip(noise["ground_truth"]),
        "FSD50K.metadata.zip": plain_zip(noise["metadata"]),
        **split_zip("FSD50K.eval_audio", noise["eval"], pieces=2),
        **split_zip("FSD50K.dev_audio", noise["dev"], pieces=6),
        "BUT_ReverbDB_rel_19_06_RIR-Only.tgz": tar_gz(reverbdb()),
    }


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def tar_gz(files, *members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for member in members:
            tar.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            tar.addfile(member, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def plain_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def split_zip(stem, files, pieces):
    """Cut at fixed sizes, through whatever lies there, as `zip -s` does. The list of entries is in the last piece."""
    body, entries = b"PK\7\x08", []
    for name, content in files.items():
        data = as_bytes(content)
        packed = zlib.compress(data, 1, -15)
        fields = struct.pack("<5H3IHH", 20, 0, 8, 0, 33, zlib.crc32(data), len(packed), len(data), len(name), 0)
        entries.append((fields, name.encode(), len(body)))
        body += b"PK\3\4" + fields + name.encode() + packed
    size = len(body) // pieces + 1
    listing = b"".join(
        b"PK\1\2\x14\3" + fields + struct.pack("<3H2I", 0, at // size, 0, 0o100644 << 16, at % size) + name
        for fields, name, at in entries
    )
    last, count = pieces - 1, len(entries)
    end = b"PK\5\6" + struct.pack("<4H2IH", last, last, count, count, len(listing), len(body) - last * size, 0)
    parts = {f"{stem}.z{number + 1:02}": body[number * size : (number + 1) * size] for number in range(last)}
    return parts | {f"{stem}.zip": body[last * size :] + listing + end}
