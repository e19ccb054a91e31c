#!/bin/bash
#SBATCH --job-name=wc
#SBATCH --ntasks=32
#SBATCH --no-kill
#SBATCH --requeue
#
# sbatch wc.sbatch OUTPUT INPUT...
#
# Runs one worker in each task of the allocation. The inputs, the output and Millrace itself must be on a
# file system that all nodes share. --no-kill keeps the job when a node fails, and a requeued job resumes.
exec mr-coord --launcher 'srun --exact -N1 -n1 -c1' -j "$SLURM_NTASKS" --app wc -o "$1" "${@:2}"
