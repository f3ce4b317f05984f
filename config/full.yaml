# The default study, sized for 16 cores: eight times the replicates, so a third of the Monte Carlo
# error. A config without scenarios takes those of config.yaml.
study: full
replicates: 8000
probe_replicates: 1600
