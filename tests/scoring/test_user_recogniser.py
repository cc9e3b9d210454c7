import io
import json
import re
import sys
import threading
from dataclasses import replace
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.manifest import Added
from rightvoice.dataset.trials import Label
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.load import load_recogniser, model_name
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.recogniser.whisper import forced_alignment
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.folders import load_scores
from rightvoice.scoring.words.reference import make_references, reference_sources
from rightvoice.scoring.words.setup import set_up_words
from rightvoice.util.jobs import Workers

DOCS = Path(__file__).parents[2] / "docs" / "recognisers.md"
SECOND = np.full(SAMPLE_RATE, 0.1, np.float32)


def toy_words(samples):
    """`One` where the toy's target speaks, and `two` where its partner does."""
    words = [("One,", 1.0, 1.5), ("two", 4.0, 4.5)]
    return [word for word in words if np.abs(samples[int(word[1] * SAMPLE_RATE) :][:8_000]).max() > 0.005]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes my_asr.py, and returns the name of its function."""

    def write(source):
        sys.modules.pop("my_asr", None)
        (tmp_path / "my_asr.py").write_text(source)
        return f"{tmp_path / 'my_asr.py'}:transcribe"

    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    sys.modules.pop("my_asr", None)


@pytest.fixture
def endpoint(monkeypatch):
    """An OpenAI-style transcription endpoint on loopback. It refuses the request whose number is `refused`."""
    state = SimpleNamespace(requests=0, refused=None)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.requests += 1
            body = self.rfile.read(int(self.headers["Content-Length"]))
            form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
            parts = {part.get_param("name", header="Content-Disposition"): part for part in form.get_payload()}
            samples, _ = soundfile.read(io.BytesIO(parts["file"].get_payload(decode=True)))
            asked = (self.path, self.headers["Authorization"]) == ("/v1/audio/transcriptions", "Bearer made-up")
            self.send_response(200 if asked and state.requests != state.refused else 429)
            self.end_headers()
            words = [dict(zip(("word", "start", "end"), word, strict=True)) for word in toy_words(samples)]
            self.wfile.write(json.dumps({"words": words}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ASR_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("ASR_KEY", "made-up")
        monkeypatch.setenv("no_proxy", "*")
        yield state
        server.shutdown()


def test_the_documented_example_is_named_paid_for_once_and_retried(
    cli, toy, write_outputs, module, endpoint, pooled, tmp_path
):
    pytest.importorskip("requests")
    spec = module(re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1])
    outputs = write_outputs(lambda item: item.audio("mixture"))

    def score(name):
        flags = ["--build", toy.root, "--scores", tmp_path / "scores", "--outputs", outputs, "--jobs", 1]
        return cli("score", *flags, "--system", name, "--recogniser", spec)

    # The toy has no text, so its 19 sounding stems come first, and then the 10 outputs.
    endpoint.refused = 22
    failed = score("mine")
    assert failed.exit_code == 2 and "429" in failed.stderr
    assert (len(load_scores(tmp_path / "scores", "mine").run.missing), endpoint.requests) == (1, 29)
    assert score("mine").exit_code == score("copy").exit_code == 0
    scores = load_scores(tmp_path / "scores", "mine")
    assert (endpoint.requests, pooled(scores, "target_word_recall"), pooled(scores, "wrong_voice_rate")) == (30, 1, 1)
    signature = scores.run.signature
    assert (signature.recogniser, signature.settings["references"]) == ("my_asr:transcribe@whisper-1/en", "recogniser")


def test_an_edit_makes_another_recogniser_and_its_folder_does_not(module, tmp_path, monkeypatch):
    first = load_recogniser(module("def transcribe(samples): return []"))
    monkeypatch.chdir(tmp_path)
    assert load_recogniser("my_asr:transcribe").identity == first.identity
    assert load_recogniser(module("def transcribe(samples): return ''")).identity != first.identity
    assert model_name(first.identity) is None


def test_words_are_sorted_and_lose_their_marks_and_the_audio_is_safe(module):
    source = "def transcribe(x):\n x[:] = 0\n return iter([['b', '0.5', 0.45], ('[noise]', 0, 1), (' a', 0, 0.2)])"
    assert load_recogniser(module(source)).transcribe(SECOND) == [Word("a", 0, 0.2), Word("b", 0.5, 0.5)]
    assert SECOND.all()


@pytest.mark.parametrize(
    ("language", "text", "timed"), [("en", "Hi - there. <unk>", ["Hi", "there."]), ("zh", "你好。", ["你", "好"])]
)
def test_plain_text_goes_to_the_aligner(module, monkeypatch, language, text, timed):
    aligner = SimpleNamespace(force_align=lambda _, texts: ([Word(each, 0.1, 0.3) for each in texts], 0.0))
    monkeypatch.setattr(forced_alignment, "load_aligner", lambda _: aligner)
    recogniser = load_recogniser(module(f"def transcribe(samples): return {text!a}"), language=language)
    assert recogniser.transcribe(SECOND) == [Word(each, 0.1, 0.3) for each in timed]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("None", "it returned None; return text"),
        ("{'text': 'hi'}", "return text, or"),
        ("['hi', 'you']", "'hi' as a word"),
        ("[{'word': 'hi', 'start': 0, 'end': 1}]", "as a word"),
        ("[(0.0, 1.0, 'hi')]", "as a word"),
        ("[('hi', 100, 900)]", "in seconds"),
        ("[('hi', float('nan'), 1)]", "in seconds"),
        ("[('a', 0, 0)] * 3", "no times"),
        ("exit(0)", "called exit"),
    ],
)
def test_a_result_in_another_form_is_a_failure_and_not_an_empty_transcript(module, result, message):
    recogniser = load_recogniser(module(f"from sys import exit\ndef transcribe(samples): return {result}"))
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        recogniser.transcribe(SECOND)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "has no transcribe"),
        ("transcribe = 3", "it is int"),
        ("class transcribe: ...", "it is a class"),
        ("import no_such_library", "importing it failed.*no_such_library"),
        ("def transcribe(x): ...\ntranscribe.version = 'a|b'", "cannot stand in a signature"),
    ],
)
def test_a_module_that_cannot_serve_is_named_at_once(module, source, message):
    with pytest.raises(RightVoiceError, match=message):
        load_recogniser(module(source))


def with_added_voice(toy, labels):
    """Two levels of one excerpt. The enrollment stands in for the added voice before its room."""
    files = toy[0].files | {"partner_dry": toy[0].files["sample"]}
    same = {"files": files, "labels": labels, "added": Added(excerpt=0, kind="tv")}
    return replace(toy, items=tuple(replace(toy[0], id=name, **same) for name in "ab"))


@pytest.mark.parametrize(
    ("texts", "sources", "target", "partner", "calls"),
    [
        ((None, None), ["recogniser"], ["one"], ["one", "two"], 2),
        (("Hello", ""), ["labels", "recogniser"], ["hello"], ["two"], 1),
        (("Hello", "News"), ["labels"], ["hello"], ["news"], 0),
    ],
)
def test_what_has_no_text_is_transcribed_once_for_all_levels(toy, tmp_path, texts, sources, target, partner, calls):
    build = with_added_voice(toy, (Label("a", "target", 0, 3, texts[0]), Label("b", "partner", 3, 6, texts[1])))
    asked = []

    def transcribe(samples):
        asked.append(samples)
        return [Word(*word) for word in toy_words(samples)]

    recogniser = SimpleNamespace(identity="toy", device="cpu", language="en", transcribe=transcribe)
    references = make_references(build, build.items, Transcriber(recogniser), "en", Workers(1), tmp_path)
    assert (reference_sources(build, "en"), len(asked), references["a"]) == (sources, calls, references["b"])
    for role, expected in (("target", target), ("partner", partner)):
        assert [word.text for word in references["a"].words if word.role == role] == expected


def test_named_transcripts_need_no_recogniser_where_the_set_has_text(toy, tmp_path):
    build, path = with_added_voice(toy, (Label("a", "target", 0, 3, "Hello"),)), tmp_path / "words.ctm"
    path.write_text("a 1 1 1 hello")
    options = ScoreOptions(transcripts=path, transcripts_name="nova 3", recogniser="no-such-model")
    setup = set_up_words(build, options)
    assert (setup.identity, setup.settings) == ("nova 3", {"references": "labels", "transcripts": "given"})
    for wrong in ({"transcripts_name": "two\nlines"}, {"transcripts": None}):
        with pytest.raises(RightVoiceError, match="--transcripts-name"):
            set_up_words(build, replace(options, **wrong))
