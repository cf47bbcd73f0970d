"""Deciding whether a folder's earlier run is this same job."""

from collections.abc import Iterator, Sequence

from stellar_dask import __version__
from stellar_dask.catalogs.layout import InputFile
from stellar_dask.errors import ResultError
from stellar_dask.results.ledger import as_found
from stellar_dask.results.provenance import Provenance, Settings, read_provenance
from stellar_dask.results.store import PART_NAME, REPORT_NAME, PartStore
from stellar_dask.runner.job import Job
from stellar_dask.runner.plan import first_and_count
from stellar_dask.storage import INCOMPLETE_MARKER, Folder, base_name, storage_errors
from stellar_dask.targets import FETCH_RECORD_NAME, Target, is_seen_by_readers


def earlier_run(store: PartStore) -> Provenance | None:
    """The run in this store with its committed parts, if it committed any."""
    stored = read_provenance(store.folder)
    earlier = as_found(store, stored) if stored else None
    if not earlier or not earlier.parts:
        return None
    earlier.complete &= len(store.sizes()) == len(earlier.parts)
    return earlier


def refuse_foreign_files(folder: Folder) -> None:
    """Keep a result apart from other files, which readers would take for its rows."""
    is_ours = read_provenance(folder) is not None
    names = set(filter(is_seen_by_readers, folder.sizes())) - {INCOMPLETE_MARKER}
    if is_ours:
        names = {
            n for n in names if n.endswith(".parquet") and not PART_NAME.fullmatch(n)
        }
    names |= set(filter(folder.has, (FETCH_RECORD_NAME, "hats.properties")))
    if names:
        raise ResultError(
            f"{folder.url} holds files that no run of ours wrote, such as "
            f"{min(names)}. Move them, or give a new or empty folder; --overwrite "
            "never removes them."
        )


def check_repeatable(job: Job, overwrite: bool) -> None:
    """For the demo, which replaces its own unedited result unasked, and no other."""
    folder = Folder(job.output)
    Target(folder.url, job.inputs).check_place(holds_rows=True)
    with storage_errors(folder.url):
        refuse_foreign_files(folder)
        store, stored = PartStore(folder), read_provenance(folder)
        if overwrite or not stored or not store.sizes():
            return
        chosen = Settings.model_validate(job, from_attributes=True)
        names = [base_name(record.path) for record in stored.inputs]
        if (
            names != list(map(base_name, job.inputs))
            or chosen.model_dump(exclude={"parallax_offset"})
            != stored.settings.model_dump(exclude={"parallax_offset"})
            or len(store.sizes()) != len(as_found(store, stored).parts)
        ):
            raise refusal(folder, ["the demo did not write it, or it was edited"])
        if folder.has(REPORT_NAME):
            Target(folder.url).check_files([REPORT_NAME])


def setting_differences(
    earlier: Provenance, wanted: Provenance, files: Sequence[InputFile]
) -> Iterator[str]:
    """What can be compared before any input is opened."""
    was, now = earlier.model, wanted.model
    if was != now:
        yield (
            f"the model was {was.name} ({was.sha256[:12]}), "
            f"and is now {now.name} ({now.sha256[:12]})"
        )
    for name, value in wanted.settings:
        if (before := getattr(earlier.settings, name)) != value:
            yield f"{name} was {before!r}, and is now {value!r}"
    paths_before, paths = [i.path for i in earlier.inputs], [f.url for f in files]
    if added := sorted(set(paths) - set(paths_before)):
        yield f"the inputs now include {first_and_count(added)}"
    if dropped := sorted(set(paths_before) - set(paths)):
        yield f"the inputs no longer include {first_and_count(dropped)}"
    if not added and not dropped and paths != paths_before:
        yield "the inputs are in another order"
    release = earlier.attempts[0].packages["stellar-dask"]
    if not earlier.complete and release != __version__:
        yield f"it was begun by stellar-dask {release}, and this is {__version__}"


def content_differences(earlier: Provenance, wanted: Provenance) -> Iterator[str]:
    """What the survey shows. A file may change until one of its parts is committed."""
    used = {span.file for part in earlier.parts for span in part.spans}
    changed = [
        wanted.inputs[file].path
        for file in sorted(used)
        if wanted.inputs[file].fingerprint != earlier.inputs[file].fingerprint
    ]
    if changed:
        yield f"{first_and_count(changed)} changed after it was read"
    was, now = ({(c.name, c.type) for c in run.columns} for run in (earlier, wanted))
    if was != now:
        names = sorted({name for name, _ in was ^ now})
        yield f"the inputs now give other columns or types ({', '.join(names)})"


def is_untouched(earlier: Provenance, files: Sequence[InputFile]) -> bool:
    return [record.stamp for record in earlier.inputs] == [file.stamp for file in files]


def refusal(folder: Folder, differences: list[str]) -> ResultError:
    return ResultError(
        f"{folder.url} holds another run: {'; '.join(differences)}. Choose another "
        "folder, or pass --overwrite to replace it."
    )
