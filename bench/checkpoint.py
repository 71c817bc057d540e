"""A pandas job under gVisor, with and without `checkpoint`. Usage: bench/run checkpoint [ROUNDS]"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from fork import PANDAS_JOB, Tally, caller_of
from serving import serve
from sustained import CALLERS, time_concurrent_runs

BATCH = 16


def main(rounds: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.environ.update(MAYFLY_CACHE=f"{folder}/cache", MAYFLY_ENGINE="oci")
        servers = {}
        for setting in ("false", "true"):
            policy = Path(folder, f"{setting}.yaml")
            policy.write_text(
                "version: 1\nextends: data-analysis\nruntime: runsc\n"
                f"languages: {{python: {{checkpoint: {setting}}}}}\n"
            )
            first_run = {"code": PANDAS_JOB}
            servers[setting] = stack.enter_context(serve(str(policy), pool=0, first_run=first_run))

        tallies = {setting: Tally() for setting in servers}
        for setting in list(servers) * rounds:
            callers = [caller_of(servers[setting], PANDAS_JOB) for _ in range(CALLERS)]
            with tallies[setting].timing(BATCH):
                time_concurrent_runs(BATCH, callers)
    for setting, tally in tallies.items():
        print(f"checkpoint: {setting:<6}{tally}")
    print(f"with / without: {tallies['true'].rate / tallies['false'].rate:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
