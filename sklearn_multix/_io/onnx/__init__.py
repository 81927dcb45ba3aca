"""Models as ONNX graphs.

``values`` gives arrays that record what is done to them, so that each formula here reads like the
one it follows. ``exporting`` compares every graph with its model. ``running`` is the only file
that a server imports.
"""
