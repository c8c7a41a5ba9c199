"""Running the CLI, Python subprocesses and the app's server."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from click.testing import CliRunner

from seqmm.cli.main import main

SUBPROCESS_TIMEOUT_SECONDS = 400


def run_cli(*arguments):
    """Run `seqmm` in this process, and return click's result with separate output streams."""
    runner = CliRunner()
    if hasattr(runner, "mix_stderr"):  # Before click 8.2, the streams are merged by default.
        runner = CliRunner(mix_stderr=False)
    return runner.invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def run_python(*arguments, python=sys.executable, expected_status=0, **subprocess_options):
    """Run a Python subprocess, assert its exit status, and return the completed process."""
    command = [str(part) for part in (python, *arguments)]
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=SUBPROCESS_TIMEOUT_SECONDS,
        **subprocess_options,
    )
    assert process.returncode == expected_status, process.stdout[-2000:] + process.stderr[-4000:]
    return process


def find_free_port():
    """Return a loopback port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, port = server.getsockname()
    return port


@contextmanager
def serve_app(directory, environment, python=sys.executable):
    """Run the app.py of `directory` in a subprocess, and yield its URL once it listens."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [python, "-u", "app.py"],
        cwd=directory,
        env={**environment, "GRADIO_SERVER_PORT": str(port)},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            has_started = any(url in line for line in server.stdout)
            assert has_started, "the app exited before it printed its URL"
            yield url
        finally:
            server.kill()


def create_virtual_environment(directory, *requirements):
    """Create a virtual environment with only `requirements`, and return its Python's path."""
    run_python("-m", "uv", "venv", "-q", "--python", sys.executable, directory)
    scripts_directory = "Scripts" if os.name == "nt" else "bin"
    python = directory / scripts_directory / "python"
    run_python("-m", "uv", "pip", "install", "-q", "--python", python, *requirements)
    return python
