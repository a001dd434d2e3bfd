#!/bin/bash
# A particle swarm on 300 workers of two cores each, with no GPU.
# Arguments: PARTICLES GENERATIONS OBSERVATIONS. The default observations take 462 MiB on each node.
#SBATCH --job-name=swarm
#SBATCH --ntasks=300
#SBATCH --cpus-per-task=2
#SBATCH --time=02:00:00
set -euo pipefail

export GDRT_DEVICE=host
export GDRT_SCHEDULER_WORKS=1 # so that 600 tasks make two rounds, not three

# In Slurm 22.05, srun does not inherit --cpus-per-task. It sets the size of each OpenMP team.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${BUILD:-build}/docs/examples/swarm" "${1:-600}" "${2:-100}" "${3:-30277632}"
