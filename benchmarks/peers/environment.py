"""Builds the peers' environment, and runs a script in it with every provider pointed at loopback."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
FOLDER = ROOT / ".venv" / "peers"


def peers_python():
    python, installed = FOLDER / "bin" / "python", FOLDER / ".installed"
    requirements = (HERE / "requirements.txt").read_text()
    if not installed.exists() or installed.read_text() != requirements:
        print("Installing the peers into an environment of their own.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", FOLDER], check=True)
        wanted = ["--requirement", HERE / "requirements.txt", "--editable", ROOT]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        installed.write_text(requirements)
    return python


def run_with_peers(module, given, providers_url):
    """The module reads `given` as JSON on its input, and its last line of output is JSON too."""
    with tempfile.TemporaryDirectory() as folder:
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("OPENAI", "BACKBRIEF"))
        }
        loopback = {
            "PYTHONPATH": str(ROOT),
            "MEM0_DIR": folder,
            "MEM0_TELEMETRY": "False",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": f"{providers_url}/v1",
            "GENIFFY_API_KEY": "none",
            "GENIFFY_BASE_URL": providers_url,
            "HF_HUB_OFFLINE": "1",
        }
        command = [peers_python(), "-m", f"benchmarks.peers.{module}"]
        done = subprocess.run(
            command,
            input=json.dumps(given),
            env=own | loopback,
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
        )
    done.check_returncode()
    return json.loads(done.stdout.splitlines()[-1])
