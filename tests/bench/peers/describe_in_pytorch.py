"""What `tenfold describe` computes, as a script. Prints JSON, and the seconds after its imports."""

import json
import sys
import time

from safetensors import safe_open

start, report = time.perf_counter(), {}
with safe_open(sys.argv[1], "pt") as checkpoint:
    for name in checkpoint.keys():  # noqa: SIM118  It is no dict.
        x = checkpoint.get_tensor(name).double().flatten()
        low, high = x.aminmax()
        nans = infs = 0
        if not (low.isfinite() and high.isfinite()):
            nans, infs, x = int(x.isnan().sum()), int(x.isinf().sum()), x[x.isfinite()]
            low, high = x.aminmax()
        numbers = {"min": low, "max": high, "mean": x.mean(), "std": x.std(), "norm": x.norm()}
        report[name] = {key: float(value) for key, value in numbers.items()}
        report[name] |= {"zeros": len(x) - int(x.count_nonzero()), "nans": nans, "infs": infs}
        x.histc(16, float(low), float(high))
print(json.dumps([report, time.perf_counter() - start]))
