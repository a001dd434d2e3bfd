#!/bin/bash
# A particle swarm on 300 workers of two cores each, with no GPU. It goes on where it stopped when it
# is pre-empted, and requeues itself when its time is nearly up.
# Arguments: PARTICLES GENERATIONS OBSERVATIONS. The default observations take 462 MiB on each node.
#SBATCH --job-name=swarm
#SBATCH --ntasks=300
#SBATCH --cpus-per-task=2
#SBATCH --time=02:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120
set -euo pipefail

export GDRT_DEVICE=host
export GDRT_SCHEDULER_WORKS=1 # so that 600 tasks make two rounds, not three

# Every node must see this folder. A job keeps its id when it is requeued.
export GDRT_CHECKPOINT_DIR=${GDRT_CHECKPOINT_DIR:-$PWD/swarm-$SLURM_JOB_ID}
export GDRT_DRAIN_SIGNAL=USR1 GDRT_DRAIN_TIME=${GDRT_DRAIN_TIME:-120s} # as in --signal

# In Slurm 22.05, srun does not inherit --cpus-per-task. It sets the size of each OpenMP team.
status=0
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${BUILD:-build}/docs/examples/swarm" "${1:-600}" "${2:-100}" "${3:-30277632}" || status=$?

# 75 is a drain. The bound stops a job that gets nowhere, as with tasks longer than its time limit.
if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < ${MOST_REQUEUES:-20})); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
