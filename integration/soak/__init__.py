"""The soak; scripts/soak runs it."""
