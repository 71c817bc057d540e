"""Runs the JSON list of cells on stdin in a real ipykernel, and prints the answers as JSON.

test_notebook.py runs this in the data-analysis image, which has no network and no ipykernel. The
argument is a folder with the host's ipykernel. It comes last on the path, so that the kernel uses
the image's own IPython, pandas and matplotlib.
"""

import json
import sys

HOST_PACKAGES = sys.argv[1]
START_KERNEL = f"""
import sys
sys.path.append({HOST_PACKAGES!r})
from ipykernel.kernelapp import launch_new_instance
launch_new_instance()
"""


def answer_to(client, cell):
    """Returns what a notebook would show below the cell, in the shape of a session's result."""
    answer = {"stdout": "", "stderr": "", "results": []}

    def take(message):
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            answer[content["name"]] += content["text"]
        elif kind in ("execute_result", "display_data"):
            answer["results"].append(content["data"])
        elif kind == "error":
            answer["exception"] = {"name": content["ename"]}
        elif kind == "clear_output":
            answer.update(stdout="", stderr="", results=[])

    client.execute_interactive(cell, output_hook=take, stop_on_error=False, timeout=60)
    return answer


def main():
    sys.path.append(HOST_PACKAGES)
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip="/tmp/kernel")
    manager.kernel_spec.argv = [sys.executable, "-c", START_KERNEL, "-f", "{connection_file}"]
    manager.start_kernel(stdout=sys.stderr)
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=60)
    json.dump([answer_to(client, cell) for cell in json.load(sys.stdin)], sys.stdout)
    manager.shutdown_kernel(now=True)


main()
