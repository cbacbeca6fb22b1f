#!/usr/bin/env bash
# Runs a command under `dfnode run` on every host of an allocation. See docs/deploy.md.
#
#   sbatch --nodes 8 --gpus-per-node 8 deploy/slurm/train.sbatch --procs-per-task 8 -- python train.py
#
# The arguments are those of `dfnode run`. Unless DFNODE_ENDPOINTS names a cluster, the script starts one
# with TLS on the first three hosts, for the length of the job.
#
#SBATCH --job-name=dfnode
#SBATCH --ntasks-per-node=1
#SBATCH --no-kill
set -euo pipefail

if (($# == 0)); then
  echo "usage: sbatch [OPTION...] train.sbatch [FLAG OF DFNODE RUN...] -- COMMAND..." >&2
  exit 2
fi
dfnode=$(command -v dfnode) || { echo "train.sbatch: dfnode is not in PATH" >&2; exit 127; }
servers=() steps=()

# Runs a command on one host, beside the training and without its GPUs.
beside=(srun --overlap --nodes=1 --ntasks=1 --gres=none --input=none)

stop_cluster() {
  kill "${steps[@]}" 2>/dev/null || true
  wait
  for host in "${servers[@]}"; do
    "${beside[@]}" --immediate=10 --nodelist="$host" rm -rf "$data-$host" || true
  done
  rm -rf "$pki"
}

start_cluster() {
  local hosts host endpoints
  # Jobs that share a host get different ports, below the ephemeral range.
  local port=${DFNODE_SLURM_PORT:-$((20000 + SLURM_JOB_ID % 3000 * 4))}
  mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
  servers=("${hosts[@]:0:${#hosts[@]} < 3 ? 1 : 3}")
  printf -v endpoints "%s:$port," "${servers[@]}"

  # Credentials go where every host reads them, and data on each host's own disk.
  pki=$(mktemp -d "$PWD/.dfnode-$SLURM_JOB_ID-XXXXXX")
  data=${DFNODE_SLURM_DATA:-/tmp}/${pki##*/.}
  trap stop_cluster EXIT
  "$dfnode" certs init --pki "$pki" >/dev/null
  "$dfnode" certs issue task --write '' --pki "$pki" >/dev/null

  for host in "${servers[@]}"; do
    "${beside[@]}" --nodelist="$host" --output="dfnode-$SLURM_JOB_ID-$host.log" \
      "$dfnode" serve --id "$host" --data "$data-$host" --listen "0.0.0.0:$port" --advertise "$host" \
      --join "${endpoints%,}" --expect "${#servers[@]}" --tls-dir "$pki/node" &
    steps+=($!)
  done
  export DFNODE_ENDPOINTS=${endpoints%,} DFNODE_TLS_DIR=$pki/task
  "$dfnode" ready --timeout 2m >&2
}

[[ -n ${DFNODE_ENDPOINTS:-} ]] || start_cluster

# dfnode decides what a lost task or host means, so Slurm must not end the step for one.
# Each task gets the job's CPUs, which srun does not pass on by itself in every version.
# shellcheck disable=SC2016 # each task expands these itself
srun --overlap --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --wait=0 \
  ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
  sh -c 'exec "$0" run --advertise "$SLURMD_NODENAME" "$@"' "$dfnode" "$@"
