"""The one fit, and what a fitted classifier does with its scores."""
