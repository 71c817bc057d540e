"""A module for `preload` whose memory would be common to all forks."""

import mmap

page = mmap.mmap(-1, 4096)
