"""The `pianoscript` command: one module for each subcommand."""
