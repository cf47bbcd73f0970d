"""Stars in, estimates out: the model and its file. No Dask."""
