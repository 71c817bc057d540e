"""A pytest plugin that gives judge0-python's clients for hosted services the server's address.

No variable sets those addresses, and the suite's fixtures start such a client for every test that
submits code, even one that then uses another client.
"""

import os

from judge0 import clients

for client in clients.CE:
    client.DEFAULT_ENDPOINT = os.environ["JUDGE0_CE_ENDPOINT"]
for client in clients.EXTRA_CE:
    client.DEFAULT_ENDPOINT = os.environ["JUDGE0_EXTRA_CE_ENDPOINT"]
