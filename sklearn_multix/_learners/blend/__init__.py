"""Running several learners on one task, and weighing them by their held-out scores."""
