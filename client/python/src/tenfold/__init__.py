"""Client of Tenfold, a service that holds large tensors and reduces them.

with tenfold.local() as client:  # or tenfold.connect("127.0.0.1:50051")
    x = client.upload(array)
    variances = x.var(dim=(0, 2)).numpy()
"""

from ._autograd import backward
from ._batch import Batch, Later, Pending
from ._client import Client, GpuInfo, ServerInfo, TensorType, connect, local
from ._errors import Error
from ._query import Histogram, Indexed, MinMax, Op, Piece, StdMean, VarMean
from ._tensor import Tensor

__all__ = [
    "Batch",
    "Client",
    "Error",
    "GpuInfo",
    "Histogram",
    "Indexed",
    "Later",
    "MinMax",
    "Op",
    "Pending",
    "Piece",
    "ServerInfo",
    "StdMean",
    "Tensor",
    "TensorType",
    "VarMean",
    "backward",
    "connect",
    "local",
]
