"""The subcommands. Each module has `add_arguments` and `main`, and imports heavy things late."""
