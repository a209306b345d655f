"""The subcommands. Each file is imported only when one of its commands is used."""
