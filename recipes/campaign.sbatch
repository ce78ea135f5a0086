#!/bin/sh
# A campaign as a Slurm job. Submit it from the repository, with any of `tribe supervise`'s arguments:
#
#   tribe add plan.md && sbatch --time 8:00:00 campaign.sbatch --max-cost 50
#
# Pre-emption sends SIGTERM, which is a pause. The requeued job runs this script again, and
# `supervise` carries on after a pause by signal. Near the time limit it pauses too: submit it again.
#
#SBATCH --job-name=tribe
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@120

# Each stage of a stop may take the grace, and all must end within the cluster's KillWait.
exec tribe supervise --no-keep-awake --grace 5s "$@"
