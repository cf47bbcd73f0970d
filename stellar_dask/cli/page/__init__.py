"""The local page of `stellar-dask serve`."""
