#!/bin/bash
# A join on DGX nodes. Each worker takes the InfiniBand card next to its GPU, so none is named here.
# Arguments go to gdrt-bench.
#SBATCH --job-name=dgx
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=00:20:00
set -euo pipefail

export GDRT_SCHEDULER_WORKS=1 # eight ranks fill eight GPUs
export GDRT_DEVICE_MEMORY=${GDRT_DEVICE_MEMORY:-80%}
export GDRT_ALLOW_TCP=${GDRT_ALLOW_TCP:-no} # fail at the start, rather than crawl
# Any UCX_* variable, set here or where you call sbatch, reaches every rank and wins.

srun --mpi=pmix --cpu-bind=none \
    "${BUILD:-build}/benchmarks/gdrt-bench" merge -c 40_000_000 --frac-match 0.6 --all-to-all "$@"
