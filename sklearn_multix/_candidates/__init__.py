"""A few candidates for each row out of very many labels, at a cost that ignores the rest.

Rows become ``words``. The labelled ones are kept as ``references``, whose ``index`` gives each new
row its candidates and the evidence for them.
"""
