"""A module for `preload` that leaves a process beside the template."""

import subprocess

child = subprocess.Popen(["sleep", "600"])
