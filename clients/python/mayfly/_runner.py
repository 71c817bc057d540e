"""A drop-in replacement for the runner class that people often write on the docker package."""

from __future__ import annotations

from ._client import Client
from ._local import local_server
from ._results import MayflyError

# A run that mayfly stopped has no exit code of its own, and gets the one that `mayfly run` gives.
EXIT_CODES = {"rejected": 126, "output_limit": 123}
EXIT_CODE_KILLED = 137


class SecurePythonRunner:
    """With no URL it starts a local `mayfly serve` at its first run, and stops it at exit."""

    def __init__(
        self, image: str | None = None, *, url: str | None = None, key: str | None = None
    ) -> None:
        if image and url:
            raise ValueError(
                "a server's policy decides the image; give an image or a URL, not both"
            )
        self._server = (url, key) if url else None
        self._policy: dict[str, object] = {"version": 1, "limits": {"timeout": "300s"}}
        if image:
            self._policy["languages"] = {"python": {"image": image}}

    def run_code(self, code: str, timeout_sec: float = 5) -> str:
        """Returns stdout and stderr, or else text that says what went wrong."""
        try:
            url, key = self._server or local_server(self._policy)
            result = Client(url, key=key).run(code, timeout=timeout_sec)
        except (MayflyError, OSError, OverflowError, ValueError) as error:
            return f"Execution Error: {error}"
        output = result.stdout + result.stderr
        if result.ok:
            return output
        if result.status == "timeout":
            notice = f"Execution timed out after {timeout_sec}s"
            return f"{notice}\n{output}" if output else notice
        if result.exit_code is None:
            findings = [finding["message"] for finding in result.json["findings"]]
            output += "\n".join([f"[{result.status}]", *findings])
        exit_code = result.exit_code or EXIT_CODES.get(result.status, EXIT_CODE_KILLED)
        return f"Execution failed (exit {exit_code}):\n{output}"
