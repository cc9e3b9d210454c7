"""Where a stage's result is kept. Each stage has its own file, so running one again leaves the others as they are."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.scoring.diagnosis.options import STAGES
from rightvoice.scoring.diagnosis.records import DIAGNOSIS_FORMAT_VERSION, METHOD_VERSION, StageResult
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Scores
from rightvoice.util.files import UnreadableFile, digest, read_json, write_json
from rightvoice.util.progress import notify


def outputs_digest(scores: Scores, ids: Sequence[str]) -> str:
    run = scores.run
    outputs = [scores.items[item_id].output_digest if item_id in scores.items else None for item_id in ids]
    return digest(run.signature.build_id, run.delay_samples, run.gain_db, run.channel, outputs)


def save_stage(root: Path, name: str, stage: str, result: StageResult) -> None:
    write_json(_path(root, name, stage), result)


def load_stage(root: Path, scores: Scores, stage: str) -> StageResult | None:
    """`None` unless there is a result, and it is of the outputs that are scored now."""
    path = _path(root, scores.run.system, stage)
    if not path.is_file():
        return None
    try:
        remedy = "It is left out: run `rightvoice diagnose` for this system again"
        result = read_json(path, StageResult, remedy, newest_format=DIAGNOSIS_FORMAT_VERSION)
    except UnreadableFile as error:
        notify(str(error))
        return None
    current = result.subset and result.outputs_digest == outputs_digest(scores, result.subset.ids)
    return result if current and result.method_version == METHOD_VERSION else None


def load_stages(root: Path, scores: Scores) -> dict[str, StageResult]:
    return {stage: result for stage in STAGES if (result := load_stage(root, scores, stage))}


def was_diagnosed(root: Path, name: str) -> bool:
    return any(_path(root, name, stage).is_file() for stage in STAGES)


def _path(root: Path, name: str, stage: str) -> Path:
    return folders.system_folder(root, name) / "diagnosis" / f"{stage}.json"
