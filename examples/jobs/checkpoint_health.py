"""Names the tensors of a checkpoint that hold NaN or inf. Usage: checkpoint_health.py PATH"""

import sys
from pathlib import Path

import numpy as np
import tenfold

with tenfold.local(data_root="/") as client:
    for name, tensor in client.load(Path(sys.argv[1]).absolute()).items():
        peak = tensor.amax(abs=True, dtype="float64", fetch=True) if tensor.numel() else 0
        if not np.isfinite(peak):
            print(name)
