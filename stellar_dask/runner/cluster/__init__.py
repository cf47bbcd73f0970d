"""Where tasks run: this process, a local cluster, a scheduler or SLURM."""
