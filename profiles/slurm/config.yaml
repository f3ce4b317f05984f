# snakemake --profile profiles/slurm. Each rule derives its own mem_mb and runtime.
executor: slurm
jobs: 100
latency-wait: 60
