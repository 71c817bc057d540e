"""A module for `preload` that takes the place of a template's loop, and confines no fork.

wire/fork_protocol.hpp has the messages.
"""

import ctypes
import os
import socket
import sys
import time

host = socket.socket(fileno=3)
host.send(b"r")
report, _, pid_namespace, *_ = socket.recv_fds(host, 1, 12)[1]
ctypes.CDLL(None).setns(pid_namespace, 0)
if os.fork() == 0:
    os.write(report, os.getpid().to_bytes(8, sys.byteorder))
os.close(report)
time.sleep(60)
