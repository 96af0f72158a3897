"""The command line: a table of commands over the functions of `api`."""
