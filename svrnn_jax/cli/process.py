"""Setting up JAX and logging for a command."""

import logging
import os
import sys
from pathlib import Path

import jax

from svrnn_jax.cli.exits import stop_on_sigterm
from svrnn_jax.errors import UserError
from svrnn_jax.storage import cache_dir


def set_up_process() -> None:
    """Quieten the libraries, and keep compiled programs between runs."""
    # Orbax logs a failure at length before it raises it.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    logging.getLogger("jax").setLevel(logging.WARNING)
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def join_hosts() -> None:
    """Train with other processes if `SVRNN_COORDINATOR` is set. Only the first of them prints results."""
    address = os.environ.get("SVRNN_COORDINATOR", "").strip()
    if not address or jax.distributed.is_initialized():
        return
    count, index = (os.environ.get(name, "").strip() for name in ("SVRNN_HOSTS", "SVRNN_HOST"))
    # With the cache on, two CPU hosts have hung in their collectives.
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        if address.lower() == "auto":
            jax.distributed.initialize()
        elif address.rpartition(":")[2].isdecimal():
            # Left to itself, the coordinator would listen on every interface.
            bind = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address)
            jax.distributed.initialize(
                address, int(count), int(index), cluster_detection_method="deactivate", coordinator_bind_address=bind
            )
        else:
            raise ValueError
    except (ValueError, TypeError) as error:
        raise UserError(
            f"SVRNN_COORDINATOR is {address}. Give `auto` under Slurm or on a TPU pod. Elsewhere give the first host's "
            "ADDRESS:PORT, with SVRNN_HOSTS as their number and SVRNN_HOST as this one's, from 0."
        ) from error
    # Joining has replaced the handler.
    stop_on_sigterm()
    if jax.process_index():
        sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
