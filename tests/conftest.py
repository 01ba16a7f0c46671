import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

os.environ.setdefault("PYVISTA_OFF_SCREEN", "true")


@pytest.fixture(autouse=True)
def one_blas_thread():
    """Small matrices on shared cores: threads would only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def eft_fe(tmp_path):
    """Run the command in a scratch folder, and hold it to an exit status and to no traceback."""

    def run(*arguments, status=0, env=None):
        command = [sys.executable, "-m", "eft_fe_plugin", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | (env or {})
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
