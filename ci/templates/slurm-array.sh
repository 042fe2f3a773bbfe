#!/usr/bin/env bash
# The gate as a Slurm array, and a last job that merges the shards into FOLDER/report. Run this on the login node.
# Exits as `lockstep report` does. A task that is requeued goes on where it stopped.
#
# Usage: slurm-array.sh SHARDS FOLDER [FLAG of lockstep run...]
# sbatch reads SBATCH_PARTITION, SBATCH_GRES, SBATCH_TIMELIMIT and the like from the environment.
set -euo pipefail

shards=${1:?the number of shards} folder=${2:?a new folder that all nodes see}
shift 2
if [[ -e $folder ]]; then
  echo "$folder exists, and its results would be taken for this run's. Choose a new folder." >&2
  exit 2
fi
mkdir -p "$folder"

array=$(
  sbatch --parsable --job-name=lockstep --array="1-$shards" --requeue --output="$folder/shard-%a.log" \
    /dev/stdin "$folder" "$@" <<'JOB'
#!/usr/bin/env bash
exec lockstep run --shard auto --resume --out "$1/shard-$SLURM_ARRAY_TASK_ID" "${@:2}"
JOB
)

status=0
sbatch --wait --job-name=lockstep-report --dependency="afterany:${array%%;*}" --output="$folder/report.log" \
  /dev/stdin "$folder" <<'JOB' || status=$?
#!/usr/bin/env bash
exec lockstep report "$1"/shard-*/ --out "$1/report"
JOB
cat "$folder/report.log"
exit "$status"
