import gc
import os
import tempfile
from pathlib import Path

import pytest

# The tests' programs are tiny, so optimising them costs more than it saves. Subprocesses inherit this.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="svrnn-tests-")
        config.add_cleanup(cache.cleanup)
        os.environ["SVRNN_CACHE_DIR"] = cache.name
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{cache.name}/jax"


@pytest.fixture(scope="module", autouse=True)
def _free_compiled_programs():
    """Each holds hundreds of memory mappings, and Linux allows a process 65,530."""
    yield
    import jax

    jax.clear_caches()
    gc.collect()


@pytest.fixture(scope="session")
def real_data_dir():
    """Gives the data folder if it holds the data set of that name, and skips the test if not."""

    def holding(name):
        if not os.environ.get("SVRNN_DATA_DIR") or not Path(os.environ["SVRNN_DATA_DIR"], name).is_dir():
            pytest.skip(f"SVRNN_DATA_DIR does not hold {name}")
        return Path(os.environ["SVRNN_DATA_DIR"])

    return holding


@pytest.fixture(scope="session")
def sbu_layout(tmp_path_factory):
    """Synthetic scenes in SBU's layout. Copy it before changing it."""
    from tests.scenes import write_sbu_layout

    return write_sbu_layout(tmp_path_factory.mktemp("data"))
