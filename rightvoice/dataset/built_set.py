"""A set that `rightvoice build` made: a simulation, whose plan and clean speech are at hand."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import asdict

from rightvoice.dataset.buckets import BUCKETS, known_conditions
from rightvoice.dataset.codecs import NARROWBAND_RATE, codec_named
from rightvoice.dataset.items import AudibleCorpus, Build, Item
from rightvoice.dataset.manifest import BuildInfo, Counts, Row

SIMULATED = "The conversations are simulated from read speech, so real calls may rank systems otherwise."
MEND_STEM = "Delete it and run the same `rightvoice {}` command again; `rightvoice verify` lists every such file"


def built_set(root: Path, info: BuildInfo, rows: Sequence[Row]) -> Build:
    return Build(
        root,
        info.build_id,
        tuple(built_item(row, root) for row in rows),
        info,
        language=info.language,
        seed=info.seed,
        synthetic=info.synthetic,
        partial=info.rendered == "quick" and len(rows) < item_count(info.counts),
        made_by="build",
        sources=info.sources,
        corpora=tuple(_corpora(info, rows)),
        origin=SIMULATED,
    )


def built_item(row: Row, root: Path) -> Item:
    loudest = row.buckets.get("target_to_partner") == BUCKETS["target_to_partner"].labels[-1]
    return Item(
        id=row.id,
        index=row.index,
        kind=row.kind,
        duration_s=row.duration_s,
        target_absent=row.target_absent,
        quick=row.quick,
        target_reader=row.target_reader,
        partner_readers=row.partner_readers,
        buckets=row.buckets,
        folder=root / "items" / row.id,
        row=row,
        files={name.removesuffix(".wav"): name for name in row.hashes},
        hashes={name.removesuffix(".wav"): value for name, value in row.hashes.items()},
        remedy=MEND_STEM.format("build"),
        separate_background=True,
        turns=row.turns,
        dry_root=root,
        swap=row.swap,
        clusters=(row.target_reader, *row.partner_readers),
        conditions=known_conditions(
            **asdict(row.measured), target_to_others_db=_target_to_others_db(row), sample_s=row.sample.duration_s
        ),
        measured=row.measured,
        target_dominates=row.capture == "target_near" and loudest,
        has_echo=any(voice.loudspeaker == "echo" for voice in row.voices),
        lost_packets=row.device.lost_packets,
        narrowband=codec_named(row.device.codec).sample_rate <= NARROWBAND_RATE,
    )


def item_count(counts: Counts, *, quick: bool = False) -> int:
    return (counts.quick if quick else counts.clips + counts.long) + 3 * counts.swap_triples


def _target_to_others_db(row: Row) -> float | None:
    """Over the loudest other voice. The partner's level was measured, and a bystander's is as planned."""
    own_db = [voice.level_db for voice in row.voices if voice.reader == row.target_reader]
    if row.target_absent or not own_db:
        return None
    over_bystanders = (own_db[0] - voice.level_db for voice in row.voices if voice.role == "bystander")
    return min((db for db in (row.measured.target_to_partner_db, *over_bystanders) if db is not None), default=None)


def _corpora(info: BuildInfo, rows: Sequence[Row]) -> Iterator[AudibleCorpus]:
    """Timelines only say who speaks when, so no system can have heard them."""
    subsets = {row.reader_subset for row in rows}
    for kind, source in info.sources.items():
        if kind == "speech":
            yield AudibleCorpus("speech is from", source.name, frozenset(() if "all" in subsets else subsets))
        elif kind != "timelines":
            yield AudibleCorpus(f"{kind} {'are' if kind == 'rooms' else 'is'} from", source.name)
