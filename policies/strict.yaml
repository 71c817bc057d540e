# A policy for untrusted code. It runs only under gVisor, has small limits, and rejects code in
# which the scan finds anything.
version: 1
runtime: runsc
limits:
  timeout: 5s
  memory: 100MiB
  cpus: 0.5
scan: reject
