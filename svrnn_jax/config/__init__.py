"""One schema of all settings, the defaults that data implies, and what a user sets over them."""
