version: 1
rules:
  published-port: off
  MF025: error
exclude: [examples, "tests/*.yaml"]
known: lint-known-v1.json
