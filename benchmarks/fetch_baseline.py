"""The plain way to fetch: one asynchronous astroquery job, then pandas to Parquet."""

import sys

from astroquery.utils.tap.core import TapPlus


def main(url: str, adql: str, target: str) -> None:
    tap = TapPlus(url=url, use_names_over_ids=True)
    # DaCHS ignores a request to run that comes with the job, so it is sent apart.
    job = tap.launch_job_async(adql, autorun=False, background=True)
    job.start()
    job.get_results().to_pandas().to_parquet(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
