# A policy that lets `pip install` work. The guest can reach PyPI and no other host.
version: 1
limits:
  timeout: 60s
  memory: 1GiB
filesystem:
  workspace: 256MiB
  tmp: 256MiB
network:
  allow: ["pypi.org:443", "files.pythonhosted.org:443"]
