# Used by every run. The study's own lock dies with its run, so Snakemake's is not needed.
nolock: true
# A result appears whole or not at all, so one that exists is kept even if its run was killed.
ignore-incomplete: true
rerun-incomplete: true  # for --report, which does not read the line above
scheduler: greedy
show-failed-logs: true
