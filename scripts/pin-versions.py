"""Writes constraints.txt from what pip would install today."""

import json
import subprocess
import sys
from pathlib import Path

HEADER = "# The versions that the tests ran with. `make constraints` writes this file.\n"

dry_run = ("install", "--quiet", "--dry-run", "--ignore-installed", "--report", "-", ".[worker,dev]")
report = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *dry_run]))
packages = [item["metadata"] for item in report["install"] if not item["is_direct"]]
pins = sorted(f"{package['name'].lower()}=={package['version']}\n" for package in packages)
Path("constraints.txt").write_text(HEADER + "".join(pins), encoding="utf-8")
