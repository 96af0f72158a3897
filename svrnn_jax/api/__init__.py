"""From someone's own files or arrays to results: one function for each command."""
