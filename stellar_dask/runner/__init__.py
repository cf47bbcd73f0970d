"""The main job: planning, clusters and scheduling. The only Dask."""
