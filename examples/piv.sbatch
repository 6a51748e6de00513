#!/bin/bash
# Measures a recording on eight GPUs: sbatch piv.sbatch FOLDER OUT.nc
# If the time runs out, submit it again, and each shard goes on where it stopped.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
set -eu

# Status 3 means that the run is done, but frames were skipped or nothing is trusted.
srun subpix piv "$1" -o "$2" --shard auto --resume || (($? == 3))
subpix merge "$2"
