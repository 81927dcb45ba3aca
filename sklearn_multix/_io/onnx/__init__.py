"""Models as ONNX graphs.

No formula is written twice. A fitted model's own ``scores`` runs on the arrays of ``values`` and
``matrices``, which record what is done to them, and torch exports the networks. ``primitives`` has
the few operations that NumPy cannot express. ``running`` is the only file that a server imports.
"""
