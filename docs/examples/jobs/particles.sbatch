#!/bin/bash
# An MPI+CUDA particle code with its own main, on 16 GPUs. The last WORKERS ranks analyse snapshots
# while the others simulate. Arguments: PARTICLES STEPS WORKERS.
#SBATCH --job-name=particles
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
set -euo pipefail

# The line that the code had before it used libgdrt, which adopts each rank's GPU and CPUs.
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${BUILD:-build}/docs/examples/particles_cuda" "${1:-100000000}" "${2:-400}" "${3:-2}"
