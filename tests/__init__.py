"""A package, because sleap-io installs one named `tests` that would otherwise hide this folder."""
