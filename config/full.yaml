# The default study, sized for 16 cores: about eight times the replicates, so a third of the Monte
# Carlo error and of each tolerance. A config without scenarios takes those of config.yaml.
study: full
replicates: 80000
smaller_replicates: 20000
probe_replicates: 1600
limits: {memory_gb: 16}
