"""A module for `preload` whose import lasts until the test creates a file in its /tmp."""

import os
import time

while not os.path.exists("/tmp/go"):
    time.sleep(0.02)
