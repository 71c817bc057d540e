"""gVisor's checkpoint and restore, against starting Python anew, for the data-analysis image.

It calls runsc itself, with the OCI spec that mayfly would use. Usage: bench/run checkpoint [ROUNDS]
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from backends import busy_seconds
from common import ANSWER, MAYFLY, report, time_interleaved
from fork import PANDAS_JOB, unpack_data_analysis

WAITING_PYTHON = "import numpy, pandas, matplotlib.pyplot; print('ready'); exec(input())"
RANDOM_JOB = "import os, random, numpy; print(hash('a'), random.random(), numpy.random.random())"


class Bundle:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.names = (f"sandbox-{number}" for number in itertools.count())
        explain = ["explain", "--policy=data-analysis", "--engine=oci", "--runtime=runsc", "--json"]
        spec = json.loads(subprocess.check_output([MAYFLY, *explain]))
        spec["root"]["path"] = str(unpack_data_analysis(folder))
        spec["process"]["args"] = ["/usr/bin/python3", "-u", "-c", WAITING_PYTHON]
        spec["process"]["env"].append("OPENBLAS_NUM_THREADS=1")
        spec["mounts"] = [mount for mount in spec["mounts"] if mount["type"] != "bind"]
        spec["linux"]["cgroupsPath"] = f"/mayfly-checkpoint-{os.getpid()}"
        Path(folder, "config.json").write_text(json.dumps(spec))
        self.runsc = ["runsc", "--network=none", f"--root={folder}/state"]
        self.image = f"--image-path={folder}/checkpoint"

    def save(self) -> int:
        """Makes the checkpoint of a Python that waits for its code, and returns its size."""
        name = next(self.names)
        run = [*self.runsc, "run", f"--bundle={self.folder}", name]
        with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
            assert python.stdout is not None and python.stdout.readline() == b"ready\n"
            save = [*self.runsc, "checkpoint", "--compression=none", self.image, name]
            subprocess.run(save, check=True)
        return sum(file.stat().st_size for file in Path(self.folder, "checkpoint").iterdir())

    def call(self, job: str, *verb: str) -> str:
        name = next(self.names)
        command = [*self.runsc, *verb, f"--bundle={self.folder}", name]
        # The process exits at once, so that taking the interpreter apart is not timed.
        code = f"{job}; import os; os._exit(0)\n"
        output = subprocess.check_output(command, input=code, text=True)
        subprocess.run([*self.runsc, "delete", "--force", name], check=True)
        return output.removeprefix("ready\n")

    def start(self, job: str = PANDAS_JOB) -> str:
        return self.call(job, "run")

    def restore(self, job: str = PANDAS_JOB) -> str:
        return self.call(job, "restore", self.image)


def main(rounds: int = 10) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bundle = Bundle(folder)
        print(f"the checkpoint has {bundle.save() >> 20} MiB")
        contenders = {"start": bundle.start, "restore": bundle.restore}
        p50 = report(time_interleaved(contenders, rounds))
        print(f"start / restore: {p50['start'] / p50['restore']:.1f}")
        for name, contender in contenders.items():
            cpu_seconds = []
            for _ in range(3):
                before = busy_seconds()
                assert contender() == ANSWER
                cpu_seconds.append(busy_seconds() - before)
            print(f"{name}: {statistics.median(cpu_seconds):.2f} s of the host's CPU")
        first, second = (bundle.restore(RANDOM_JOB).split() for _ in range(2))
        for what, one, other in zip(["the hash seed", "random", "numpy.random"], first, second):
            print(f"two restores share {what}: {one == other}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
