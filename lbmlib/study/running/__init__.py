"""Running a study under Snakemake: its stored fits, its folders, its jobs and its terminal."""
