"""The learners that only ``MultixRegressor`` uses. Each is a fit to a plain state."""
