"""The subcommands. Each is a thin call of memdb's public API."""
