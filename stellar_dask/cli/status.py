"""`stellar-dask status`: how far a run has come."""

from stellar_dask.cli import options
from stellar_dask.cli.summary import print_summary


def status(out: options.ResultFolder) -> None:
    """Show a run's progress, also while it runs.

    \b
    Example:
      stellar-dask status out
    """
    from stellar_dask.results.progress import current_state

    state, result = current_state(out)
    if result is None:
        print(state)
        return
    provenance = result.provenance
    print(
        f"{state}: {provenance.rows:,} of {provenance.expected_rows:,} rows, "
        f"in {len(provenance.parts):,} parts"
    )
    for record in provenance.inputs:
        if record.error:
            print(f"Failed: {record.error}")
    print_summary(result)
