#!/bin/bash
# A join of 50M rows per GPU and table, on 64 GPUs. Arguments go to gdrt-bench.
#SBATCH --job-name=merge
#SBATCH --nodes=16
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=00:20:00
set -euo pipefail

export GDRT_INTERFACE=${GDRT_INTERFACE:-hsn0}
export GDRT_DEVICE_MEMORY=${GDRT_DEVICE_MEMORY:-38GB}

# A worker for each GPU, and the scheduler. Dealt in turn, the odd rank lands on the first node,
# which is the scheduler's.
ranks=$((SLURM_JOB_NUM_NODES * SLURM_GPUS_ON_NODE + 1))
srun --mpi=pmix --ntasks="$ranks" --distribution=cyclic --cpu-bind=none \
    "${BUILD:-build}/benchmarks/gdrt-bench" merge \
    -c 50_000_000 --frac-match 0.3 --all-to-all --runs 10 "$@"
