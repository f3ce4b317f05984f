# Used by every run. The study's own lock dies with its run, so Snakemake's is not needed.
nolock: true
# A result appears whole or not at all, so one that exists is kept even if its run was killed.
ignore-incomplete: true
rerun-incomplete: true  # for --report, which does not read the line above
# Not software-env: trying --sdm conda must not replace the finished fits.
rerun-triggers: [mtime, params, input, code]
# A rule's `run` block only hands its job to a worker, and needs no Snakemake of its own.
force-use-threads: true
scheduler: greedy
show-failed-logs: true
