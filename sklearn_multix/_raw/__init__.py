"""Texts, molecules, images and arrays of any shape, turned into features inside an estimator."""
