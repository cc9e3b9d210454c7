import json

from rightvoice.data_sources.demo.sources import VOICES
from rightvoice.recogniser import load
from rightvoice.recogniser.hub import RecogniserUnavailable


def test_without_whisper_the_demo_finishes_and_says_so(cli, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise RecogniserUnavailable("openai/whisper-base", "the hub cannot be reached", "Try later")

    monkeypatch.setattr(load, "load_recogniser", unreachable)
    result = cli("demo", "--out", tmp_path, "--clips", 3, "--jobs", 1)
    assert result.exit_code == 0, result.stderr
    said = " ".join(result.stdout.split())
    assert "no word metrics" in said and "synthetic" in said and "not the benchmark's" in said
    assert all("synthetic" in (tmp_path / page).read_text() for page in ("report.html", "listen.html"))
    systems = json.loads(cli("report", "--build", tmp_path, "--json").stdout)["systems"]
    assert set(systems) == {"mixture", "silence", "oracle", "ideal-mask", "pitch-gate"}
    assert [systems[name]["overall"]["si_sdr"]["value"] for name in ("silence", "oracle")] == [-30, 50]


def test_the_embedded_voices_stay_small():
    assert 1e6 < sum(path.stat().st_size for path in VOICES.rglob("*") if path.is_file()) <= 5e6
