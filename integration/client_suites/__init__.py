"""Runs other products' own test suites against mayfly. scripts/test-clients starts it."""
