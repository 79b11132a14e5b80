"""tenfold.dask beside dask.array, on one local cluster."""

import numpy as np
from jobs import timed


def print_cluster():
    import dask.array as da
    import distributed
    import tenfold.dask

    def moved():
        return sum(
            cluster.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 3, "threads_per_worker": 1, "memory_limit": "6GiB"}
    with distributed.Client(host="127.0.0.1", scheduler_kwargs=scheduler, **options) as cluster:
        for rows, chunk_rows in [(1 << 17, 1 << 13), (1 << 17, 1 << 11), (1 << 13, 1 << 9)]:
            random = da.random.default_rng(0)
            source = random.standard_normal((rows, 4096), chunks=(chunk_rows, -1), dtype="f4")
            theirs = source.persist()
            ours = tenfold.dask.persist(theirs)
            print(f"{source.nbytes >> 20} MiB in {source.npartitions} chunks:")
            for op in ("var", "nanmean"):
                for dim in (None, 0):
                    options = {"ddof": 1} if op == "var" else {}
                    ways = [
                        lambda: getattr(ours, op)(dim=dim).compute(),  # noqa: B023
                        lambda: getattr(da, op)(theirs, axis=dim, **options).compute(),  # noqa: B023
                    ]
                    before = moved()
                    found = ways[0]()
                    sent = moved() - before
                    np.testing.assert_allclose(found, ways[1](), rtol=1e-3, atol=1e-5)
                    time, peer = map(timed, ways)
                    print(
                        f"  {op}, dim={dim}: {1e3 * time:.0f} ms, dask.array {1e3 * peer:.0f} ms "
                        f"({peer / time:.1f}x); {sent} bytes between workers"
                    )
