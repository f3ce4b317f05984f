# lbmlib run --workflow-profile slurm. Each rule derives its own mem_mb and runtime.
executor: slurm
jobs: 100
latency-wait: 60

# This profile takes the place of the default one, which explains these.
nolock: true
ignore-incomplete: true
rerun-incomplete: true
rerun-triggers: [mtime, params, input, code]
force-use-threads: true
scheduler: greedy
show-failed-logs: true
