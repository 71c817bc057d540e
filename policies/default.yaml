# Every other policy inherits these defaults. docs/policy.md explains each key.
version: 1
# mayfly uses the first runtime that the host has. Docker comes with runc, and Podman with crun.
runtime: [runsc, runc, crun]
own_kernel: []
user: nobody
limits:
  timeout: 10s
  compile_timeout: 30s
  memory: 256MiB
  cpus: 1
  processes: 64
  output: 1MiB
  files: 16MiB
  stack: auto
filesystem:
  read_only: true
  workspace: 64MiB
  tmp: 16MiB
  shm: 16MiB
  scratch: {}
capabilities: []
network:
  allow: []
  connections: 256
  bytes: 512MiB
docker:
  images: []
  folders: []
env: {}
scan: warn
scan_allow: []
waive: []
languages:
  python:
    image: ["python:3.12-slim", mayfly/python]
    file: main.py
    run: [python3, main.py]
    preload: []
    packages: []
  javascript:
    image: ["node:22-slim", mayfly/node]
    file: main.js
    run: [node, main.js]
  bash:
    image: ["python:3.12-slim", mayfly/python]
    file: main.sh
    run: [bash, main.sh]
  # stdbuf makes C and C++ programs flush each line that they print, as they would on a terminal, so
  # that a crash or a timeout does not lose the output.
  c:
    image: ["gcc:14", mayfly/gcc]
    file: main.c
    compile: [gcc, -O2, -pthread, -o, main, main.c, -lm]
    run: [stdbuf, -oL, ./main]
  cpp:
    image: ["gcc:14", mayfly/gcc]
    file: main.cpp
    # GCC sizes its heap by the host's memory, and not by the sandbox's limit. The two --param
    # options keep the heap small.
    compile: [g++, -std=gnu++20, -O2, -pthread, --param=ggc-min-heapsize=65536,
              --param=ggc-min-expand=25, -o, main, main.cpp]
    run: [stdbuf, -oL, ./main]
