"""Small sets with real scores and planted words, and their pages in a browser."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support.made_up_calls import voice, write

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.store.folders import load_scores, save_scores
from rightvoice.scoring.store.records import MarkedWord, Scores

CLIPS = 3
CLIP_S = 30
LONG_S = 420
TURNS = [("ann", 0.5, 14, ""), ("bob", 15, 29, "")]
HARD = MarkedWord("hard", 3.0, 3.4, "lost")
WORDS = (
    MarkedWord("gone", 2.0, 2.4, "lost"),
    HARD,
    *(MarkedWord("kept", 4 + number / 20, 4.05 + number / 20, "target") for number in range(200)),
    MarkedWord("<b>leak</b>", 25.0, 25.4, "partner"),
)


def write_set(root, cli, durations_s):
    """A set made elsewhere. `<script>` leaks the more the later the item, and its outputs are beside the set."""
    rng = np.random.default_rng(0)
    for index, duration_s in enumerate(durations_s):
        syllables = np.interp(np.arange(CLIP_S * SAMPLE_RATE) / 1600, range(300), rng.uniform(0.2, 1, 300))
        target, partner = (
            np.tile(syllables * voice(TURNS, who, CLIP_S), duration_s // CLIP_S) for who in ("ann", "bob")
        )
        stems = {"mixture": target + partner, "target": target, "partner": partner, "others": 0 * target}
        for name, samples in (stems | {"sample": target[: 3 * SAMPLE_RATE]}).items():
            write(root / "items" / f"item{index}" / f"{name}.wav", samples)
        write(root.parent / "outputs" / f"item{index}.wav", target + 0.1 * (index + 1) * partner)
    rows = (json.dumps({"id": f"item{index}"}) + "\n" for index in range(len(durations_s)))
    (root / "manifest.jsonl").write_text("".join(rows))
    fixed = ("--no-words", "--jobs", 1)
    result = cli("score", "--build", root, "--system", "<script>", "--outputs", root.parent / "outputs", *fixed)
    assert result.exit_code == 0, result.stderr
    return root


def copy_scores(root, name, words=None, **run):
    """`<script>`'s scores under another name, with these words for each item's id."""
    scores = load_scores(root / "scores", "<script>")
    items = {key: replace(item, words=(words or {}).get(key, ())) for key, item in scores.items.items()}
    signature = replace(scores.run.signature, recogniser="planted" if words else None)
    save_scores(root / "scores", Scores(replace(scores.run, system=name, signature=signature, **run), items))


@pytest.fixture(scope="session")
def one_system(tmp_path_factory, cli):
    return write_set(tmp_path_factory.mktemp("one") / "a set #1", cli, [CLIP_S] * CLIPS)


@pytest.fixture(scope="session")
def twelve_systems(one_system, tmp_path_factory):
    """`wordy` has words on item1, and the oracle loses one of them too. `scores-only` has no audio."""
    root = shutil.copytree(one_system.parent, tmp_path_factory.mktemp("twelve") / "copy") / one_system.name
    for number in range(9):
        copy_scores(root, f"tfgridnet_causal_librimix_wham_finetuned_on_meetings_checkpoint_00{number}")
    copy_scores(root, "scores-only", {"item1": WORDS[:1]}, outputs=None)
    copy_scores(root, "wordy", {"item1": WORDS})
    copy_scores(root, "oracle", {"item1": (HARD,)}, outputs=None)
    return root


@pytest.fixture(scope="session")
def long_file(tmp_path_factory, cli):
    root = write_set(tmp_path_factory.mktemp("long") / "set", cli, [LONG_S])
    copy_scores(root, "wordy", {"item0": (MarkedWord("late", 385.0, 385.4, "partner"),)})
    return root


@pytest.fixture
def own_copy(twelve_systems, tmp_path):
    """A copy that a test may change."""
    return open_build(shutil.copytree(twelve_systems.parent, tmp_path / "copy") / twelve_systems.name)


@pytest.fixture(scope="module")
def chromium(browser):
    return browser.new_context()


@pytest.fixture
def open_page(chromium, server):
    """Opens a page from disk or `served`. The test fails on an error, a dialog, or a request outside its folder.

    Only the files named as `missing` may be asked for in vain.
    """
    faults, pages = [], []

    def opened(path, *, served=False, fragment="", size=(1280, 720), missing=("report.html",)):
        address = server if served else Path.as_uri
        allowed = (f"{address(path.parent)}/", "data:", "blob:")

        def logged(message):
            if message.type in ("error", "warning") and not message.location["url"].endswith(missing):
                faults.append(message.text)

        page = chromium.new_page()
        pages.append(page)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        # At a tenth of the speed, a busy machine cannot carry the playhead far between two steps.
        page.add_init_script("addEventListener('play', (event) => { event.target.playbackRate = 0.1; }, true)")
        page.goto(address(path) + fragment)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults
