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
shared='' servers=()

# The nodes run in the training's own step. In steps of their own they would compete for its GPUs, and be
# the first to go at a cancellation.
plan_cluster() {
  local hosts
  # Jobs that share a host get different ports, below the ephemeral range.
  local port=${DFNODE_SLURM_PORT:-$((20000 + SLURM_JOB_ID % 3000 * 4))}
  mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
  servers=("${hosts[@]:0:${#hosts[@]} < 3 ? 1 : 3}")
  printf -v DFNODE_ENDPOINTS "%s:$port," "${servers[@]}"

  # Credentials go where every host reads them, and data on each host's own disk.
  shared=$(mktemp -d "$PWD/.dfnode-$SLURM_JOB_ID-XXXXXX")
  trap 'rm -rf "$shared"' EXIT
  "$dfnode" certs init --pki "$shared/pki" >/dev/null
  "$dfnode" certs issue task --write '' --pki "$shared/pki" >/dev/null
  mkdir "$shared/done"
  export DFNODE_ENDPOINTS=${DFNODE_ENDPOINTS%,} DFNODE_TLS_DIR=$shared/pki/task
}

# Returns once every host's task has ended. A host that is lost cannot say so, and then the cluster is asked.
await_tasks() {
  local ended quiet=0
  while ended=("$shared"/done/*) && ((${#ended[@]} < SLURM_STEP_NUM_TASKS && quiet < 50)); do
    sleep 0.2
    if ((++quiet % 10 == 0)) && [[ $("$dfnode" job list --json --timeout 2s 2>/dev/null) =~ \"live\":[1-9] ]]; then
      quiet=0
    fi
  done
}

# Runs on each host. Slurm sends its signals to every process, so none need be passed on.
on_host() {
  trap : TERM USR1 USR2
  local host=$SLURMD_NODENAME node='' status
  local data=${DFNODE_SLURM_DATA:-/tmp}/${shared##*/.}-$host
  if [[ " ${servers[*]} " == *" $host "* ]]; then
    "$dfnode" serve --id "$host" --data "$data" --listen "0.0.0.0:${DFNODE_ENDPOINTS##*:}" --advertise "$host" \
      --join "$DFNODE_ENDPOINTS" --expect "${#servers[@]}" --tls-dir "$shared/pki/node" --ignore-sigterm \
      &>"dfnode-$SLURM_JOB_ID-$host.log" &
    node=$!
  fi
  { [[ -z $shared ]] || "$dfnode" ready --timeout 2m >/dev/null; } && "$dfnode" run --advertise "$host" "$@"
  status=$?
  [[ -z $shared ]] || touch "$shared/done/$host"
  if [[ -n $node ]]; then
    await_tasks
    kill -INT "$node" && wait
    rm -rf "$data"
  fi
  return "$status"
}

[[ -n ${DFNODE_ENDPOINTS:-} ]] || plan_cluster

# dfnode decides what a lost task or host means, so Slurm must not end the step for one.
# Each task gets the job's CPUs, which srun does not pass on by itself in every version.
trap : TERM USR1 USR2
srun --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --wait=0 \
  ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
  bash -c "$(declare -p dfnode shared servers && declare -f await_tasks on_host); on_host \"\$@\"" dfnode "$@"
