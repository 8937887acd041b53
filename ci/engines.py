"""Run the export tests on PostgreSQL and Spark, both on loopback. Needs Debian or Ubuntu.

Arguments go to pytest.
"""

import os
import secrets
import shutil
import socket
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from builds import build_wheel
from common import run
from environments import Environment
from system import install_from_debian

PACKAGES = {
    "postgresql": "/usr/lib/postgresql/*/bin/initdb",
    "default-jre-headless": "/usr/lib/jvm/default-java/bin/java",
}
LOOPBACK = "127.0.0.1"
# Spark takes up to a minute to compile each of these. To run them too, pass -k "".
SLOW_ON_SPARK = (
    "500_trees or far_deeper or columns_of_every_kind or wide_quadratic "
    "or (every_threshold and not booster) or (test_imported and not LightGBM)"
)


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def postgres():
    """A server of its own in a temporary folder. Gives the string to connect with."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    owner = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []  # it refuses root
    port, password = free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if owner:
            shutil.chown(folder, "postgres")
        setup = ["-U", "minrisk", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"]
        run(*owner, programs / "initdb", "data", *setup, "--no-locale", cwd=folder, capture=True)
        control = [*owner, programs / "pg_ctl", "-D", "data", "-l", "log"]
        run(*control, "-o", f"-h {LOOPBACK} -p {port} -k {folder} -F", "start", cwd=folder)
        try:
            yield f"host={LOOPBACK} port={port} dbname=postgres user=minrisk password={password}"
        finally:
            run(*control, "-m", "immediate", "stop", cwd=folder)


if __name__ == "__main__":
    install_from_debian(PACKAGES)
    drivers = "psycopg[binary]", "sqlalchemy", "pyspark>=4"
    environment = Environment("test").install_wheel(build_wheel(), *drivers)
    with postgres() as connection:
        environment.pytest(
            "tests/export",
            *("-k", f"not (spark and ({SLOW_ON_SPARK}))"),
            *sys.argv[1:],
            MINRISK_ENGINES="postgres spark",
            MINRISK_POSTGRES=connection,
            JAVA_HOME="/usr/lib/jvm/default-java",
            SPARK_LOCAL_IP=LOOPBACK,
            PYSPARK_PYTHON=environment.python,
        )
