# Used by every run. The study's own lock dies with its run, so Snakemake's is not needed.
nolock: true
rerun-incomplete: true
scheduler: greedy
show-failed-logs: true
