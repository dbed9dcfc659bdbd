"""The subcommands of `oat-runtime`, each a function that returns a report."""
