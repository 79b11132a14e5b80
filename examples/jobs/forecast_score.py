"""A forecast's RMSE by lead time: weighted by area, within a region, without missing values."""

import tenfold

with tenfold.local(data_root=".") as client:
    forecast, observed, area, region = (
        client.load(f"{name}.npy")[name] for name in ("forecast", "observed", "area", "region")
    )
    print(forecast.nanrms(dim=(1, 2), minus=observed, weights=area, where=region).tolist())
