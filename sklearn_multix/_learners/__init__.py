"""The ways to learn from a task: networks, and classical methods."""
