"""A module for `preload` that leaves one of each thing that a fork must not share."""

import gc
import os
import random
import socket
import threading
import time


class Dice(random.Random):
    def seed(self, value):
        super().seed(value)


generator = Dice(None)
pid = os.getpid()
os.makedirs("/home/user/.cache/things")
with open("/home/user/.cache/things/table", "w") as table:
    table.write("abcdef")
os.symlink("table", "/home/user/.cache/things/link")
table = open("/home/user/.cache/things/table", "r+b", buffering=0)
table.read(2)
os.chmod("/home/user/.cache/things", 0o555)
log = open("/workspace/log", "w")
version = open("/etc/debian_version", "rb", buffering=0)
ends = socket.socketpair()
threading.Thread(target=time.sleep, args=[600], name="sleeper", daemon=True).start()
gc.freeze()
print("printed by the import")
