#!/usr/bin/env bash
# Runs a job file's client and scheduler as a batch job; they submit the workers.
# From a folder that all nodes share, with stellar-dask on the PATH:
#   sbatch deploy/slurm/run.sbatch deploy/slurm/dr3.toml
#SBATCH --job-name=stellar-dask-client
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --output=stellar-dask-%j.log
#SBATCH --open-mode=append
# After pre-emption the job starts again, and resumes.
#SBATCH --requeue
set -euo pipefail

# Workers would inherit this job's memory request, which clashes with their own.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU
# exec, so that SLURM's SIGTERM reaches the client and it cancels its workers.
exec stellar-dask run "$@"
