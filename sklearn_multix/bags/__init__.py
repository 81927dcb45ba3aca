"""Make bags of instances from a long table, and transform them in a Pipeline."""

from ._features import add_features
from ._files import from_files
from ._tables import from_table
from ._transformers import BagSummary, InstanceTransformer

__all__ = ["BagSummary", "InstanceTransformer", "add_features", "from_files", "from_table"]
