# These hold risky settings on purpose, to see that mayfly refuses or finds them.
exclude: [./bench, ./fuzz, ./integration, ./tests]
