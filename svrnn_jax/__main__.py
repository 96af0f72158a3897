"""`python -m svrnn_jax`, for systems on which the `svrnn` command is not on PATH."""

from svrnn_jax.cli.main import main

main()
