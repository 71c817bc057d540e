# For code from strangers: gVisor or nothing, small limits, and a scan that refuses.
version: 1
runtime: runsc
limits:
  timeout: 5s
  memory: 100MiB
  cpus: 0.5
scan: reject
