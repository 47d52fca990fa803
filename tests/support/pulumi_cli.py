"""The real Pulumi CLI with a backend of its own, for tests that need no Kubernetes."""

import os
import socket
import subprocess

from gke_ml.sandbox.tools import toolbox


def _closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Pulumi:
    def __init__(self, home):
        self._program = toolbox.pinned_pulumi()
        self.bin = home / "bin"
        """The only folder on its PATH."""
        self.bin.mkdir()
        proxy = f"http://127.0.0.1:{_closed_port()}"
        self._environment = {
            "HOME": str(home),
            "USER": os.environ.get("USER", "tester"),
            "PATH": str(self.bin),
            "PULUMI_BACKEND_URL": f"file://{home}",
            "PULUMI_CONFIG_PASSPHRASE": "only-for-tests",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PIP_DISABLE_PIP_VERSION_CHECK": "true",
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1,localhost",
        }

    def run(self, folder, *arguments, check=True):
        result = subprocess.run(
            [self._program, "--non-interactive", *arguments],
            cwd=folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result
