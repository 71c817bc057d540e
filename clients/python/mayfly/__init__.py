"""Runs untrusted code in mayfly's sandboxes.

    from mayfly import Client

    print(Client("http://127.0.0.1:8470").run("print(6 * 7)").stdout)
"""

from ._client import Client, Session
from ._grades import Case, CaseResult, Checker, Grade
from ._processes import Process, ProcessInfo, ProcessOutput, ProcessResult
from ._results import FileInfo, GuestException, MayflyError, Output, Result, SessionInfo
from ._runner import SecurePythonRunner

__all__ = [
    "Case",
    "CaseResult",
    "Checker",
    "Client",
    "FileInfo",
    "Grade",
    "GuestException",
    "MayflyError",
    "Output",
    "Process",
    "ProcessInfo",
    "ProcessOutput",
    "ProcessResult",
    "Result",
    "SecurePythonRunner",
    "Session",
    "SessionInfo",
]
