"""Writes made-up inputs for the other examples into the current folder."""

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

random = np.random.default_rng(0)

weights = {f"layers.{i}.weight": random.normal(0, 0.02, (256, 256)).astype("f4") for i in range(4)}
weights["layers.2.weight"][7, :3] = np.nan, np.inf, np.nan
save_file(weights, "model.safetensors")

for i in range(4):  # Tokens by channels.
    batch = random.standard_t(5, (4096, 6)) * [0.1, 1, 1, 1, 5, 40]
    save_file({"hidden": batch.astype(ml_dtypes.bfloat16)}, f"batch-{i}.safetensors")

latitude = np.linspace(-90, 90, 91)[:, None]
observed = random.normal(280, 10, (5, 91, 180)).astype("f4")  # Lead times, latitudes, longitudes.
errors = random.normal(0, 1, observed.shape) * np.arange(1, 6)[:, None, None]
np.save("forecast.npy", (observed + errors).astype("f4"))
np.save("observed.npy", np.where(random.random(observed.shape) < 0.1, np.nan, observed))
np.save("area.npy", np.cos(np.deg2rad(latitude)))
np.save("region.npy", (latitude > 20) & (np.arange(180) < 120))
