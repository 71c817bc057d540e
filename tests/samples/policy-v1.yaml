# Every key of version 1. Later releases must read this file as it is.
version: 1
extends: strict
runtime: [runsc, runc]
user: "1000:100"
limits:
  timeout: 1.5s
  compile_timeout: 1m
  memory: 0.5 GiB
  cpus: 1.5
  processes: 32
  output: 64k
  files: 2mb
filesystem: {read_only: yes, workspace: 8MiB, tmp: 4MiB, shm: 1MiB}
capabilities: [cap_chown]
network:
  allow: ["example.org", "*.example.org", "127.0.0.1:8080"]
  connections: 10
  bytes: 1MiB
env: {MODE: "off", LEVEL: 010}
scan: off
scan_allow: [eval]
waive: [swap]
languages:
  cpp: null
  python: {preload: [json], packages: ["numpy==2.1.3"]}
  go: {image: "golang:1.23", file: main.go, compile: [go, build, main.go], run: [./main]}
