"""The methods that the networks are compared with. All take unknown labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._bag_encoders import MiFV, MiVLAD
from ._chain import ProbabilisticClassifierChain
from ._embeddings import CPLST, FaIE
from ._forest import SketchedForest
from ._graph import MLMG, MLML
from ._kernel_ridge import TunedKernelRidge
from ._linear import LEML, LLSF
from ._linear_svm import TunedLinearSVM
from ._mlknn import MLkNN
from ._per_label import BinaryRelevance, PartialBinaryRelevance
from ._prototypes import PrototypeKernelRidge
from ._set_kernels import SetKernelRidge
from ._sleec import SLEEC

if TYPE_CHECKING:
    from ._bag_networks import AttentionMIL, MINet
    from ._cnn_rnn import CNNRNN
    from ._deep_embeddings import DeepCPLST, DeepFaIE
    from ._feedforward import BPMLL, BPNN, DNNBCE, WARP
    from ._highway import HighwayNetwork
    from ._multimodal import MultimodalDBM

__all__ = [
    "BPMLL",
    "BPNN",
    "CNNRNN",
    "CPLST",
    "DNNBCE",
    "LEML",
    "LLSF",
    "MLMG",
    "MLML",
    "SLEEC",
    "WARP",
    "AttentionMIL",
    "BinaryRelevance",
    "DeepCPLST",
    "DeepFaIE",
    "FaIE",
    "HighwayNetwork",
    "MINet",
    "MLkNN",
    "MiFV",
    "MiVLAD",
    "MultimodalDBM",
    "PartialBinaryRelevance",
    "ProbabilisticClassifierChain",
    "PrototypeKernelRidge",
    "SetKernelRidge",
    "SketchedForest",
    "TunedKernelRidge",
    "TunedLinearSVM",
]

# Importing torch takes seconds, which the classical methods should not pay.
_NETWORKS = {
    "AttentionMIL": "_bag_networks",
    "BPMLL": "_feedforward",
    "BPNN": "_feedforward",
    "CNNRNN": "_cnn_rnn",
    "DNNBCE": "_feedforward",
    "DeepCPLST": "_deep_embeddings",
    "DeepFaIE": "_deep_embeddings",
    "HighwayNetwork": "_highway",
    "MINet": "_bag_networks",
    "MultimodalDBM": "_multimodal",
    "WARP": "_feedforward",
}


def __getattr__(name: str) -> Any:
    if name in _NETWORKS:
        return getattr(import_module(f".{_NETWORKS[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
