#!/bin/bash
# One process on one GPU of a shared node, which kills a job that goes above --mem.
# Arguments go to gdrt-bench.
#SBATCH --job-name=one-gpu
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:1
#SBATCH --mem=32G
#SBATCH --time=01:00:00
set -euo pipefail

# The host budget follows --mem, and data beyond it is spilled to the scratch folder.
# libgdrt removes its folder when it ends. The trap does so when pre-emption ends it instead.
GDRT_SCRATCH_DIR=$(mktemp -d "${TMPDIR:-/tmp}/job-$SLURM_JOB_ID-XXXXXX")
export GDRT_SCRATCH_DIR
trap 'rm -rf "$GDRT_SCRATCH_DIR"' EXIT

# One rank needs no launcher: it is both the scheduler and the worker.
"${BUILD:-build}/benchmarks/gdrt-bench" merge -c 50_000_000 "$@"
