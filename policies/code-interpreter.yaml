# Like data-analysis, with one image for Python, JavaScript and Bash, so that one session or E2B
# sandbox can run all three. Build the image first, with `scripts/build-image code-interpreter`.
version: 1
limits:
  timeout: 60s
  memory: 1GiB
  files: 64MiB
filesystem:
  workspace: 256MiB
  tmp: 128MiB
  shm: 64MiB
languages:
  python:
    image: mayfly/code-interpreter
    preload: [numpy, pandas, matplotlib.pyplot]
  javascript:
    image: mayfly/code-interpreter
  bash:
    image: mayfly/code-interpreter
