"""A module for `preload` that has used each kind of generator, and has a file open."""

import random
import ssl

generator = random.Random()
ssl.RAND_bytes(8)
notes = open("/tmp/notes", "w+b", buffering=0)
notes.write(b"imported")
