"""The one fit, the fitted model that it returns, and the bases of the estimators."""
