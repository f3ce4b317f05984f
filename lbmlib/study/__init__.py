"""A simulation study: its config, its stages and its labelled datasets."""
