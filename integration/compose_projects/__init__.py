"""Writes seeded random Compose projects, for test_lint_differential.py."""
