"""Cells drawn from ops, dtypes, operands, views and shapes, beside PyTorch and the limit."""

import math
import os
import random
import subprocess
import sys
import time
from statistics import geometric_mean, median

import formulas
import numpy as np
import tenfold
from worker import PEER_ENVIRONMENT, seconds

SUMS = ["sum", "nansum", "mean", "nanmean", "var", "std", "rms", "nanrms", "nanvar"]
FLOATING = [*SUMS[2:], "prod", "norm", "norm 1", "norm 3", "norm inf", "logsumexp", "quantile"]
ANY_DTYPE = [
    "sum",
    "amax",
    "amin",
    "aminmax",
    "max",
    "argmin",
    "count_nonzero",
    "all",
    "any",
    "median",
    "kthvalue",
    "histogram",
]
ORDER = ("median", "kthvalue", "quantile", "histogram")
DTYPES = ["float32"] * 6 + [
    "float64",
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "uint8",
    "int16",
    "int32",
    "int64",
    "bool",
]


def prime_below(n):
    return next(
        p for p in range(max(n, 2), 1, -1) if all(p % d for d in range(2, math.isqrt(p) + 1))
    )


def draw_shape(rng, count):
    kind = rng.choice(["primes", "rank 5", "rank 6", "inner", "long rows"])
    if kind == "inner":
        inner = rng.randint(2, 40)
        return [count // inner, inner]
    if kind == "long rows":
        rows = rng.randint(2, 12)
        return [rows, count // rows]
    rank = rng.choice([2, 3]) if kind == "primes" else int(kind[-1])
    shape = [round(2 ** rng.uniform(1, math.log2(count) / rank + 1)) for _ in range(rank - 1)]
    if math.prod(shape) > count:
        return draw_shape(rng, count)
    shape.insert(rng.randrange(rank), count // math.prod(shape))
    return [prime_below(size) if size > 1 else 1 for size in shape] if kind == "primes" else shape


def draw_view(rng, shape):
    """Its name, and a function that takes it of a Tenfold or a PyTorch tensor."""
    kind = rng.choice(["plain", "plain", "permuted", "sliced", "stepped", "broadcast"])
    order, dim = rng.sample(range(len(shape)), len(shape)), rng.randrange(len(shape))
    key = {
        "sliced": slice(int(shape[dim] > 2), None),
        "stepped": slice(None, None, 2),
        "broadcast": slice(1),
    }

    def take(flat):
        x = flat[: math.prod(shape)].reshape(shape)
        x = x[(slice(None),) * dim + (key[kind],)] if kind in key else x
        return (
            x.permute(order)
            if kind == "permuted"
            else x.expand(shape)
            if kind == "broadcast"
            else x
        )

    return {"plain": "", "permuted": f"permuted by {order}"}.get(kind, f"{kind} in dim {dim}"), take


def in_pytorch(op, x, dims, options):
    """The first result, as a PyTorch user would write it."""
    import torch

    x = x.float() if "float8" in str(x.dtype) else x
    x = x - options["minus"] if "minus" in options else x
    x = x.abs() if "abs" in options else x
    if "where" in options or "weights" in options:
        weights = options.get("weights", options.get("where"))
        total = (x * weights).sum(dims)
        return total if op == "sum" else total / weights.expand(x.shape).sum(dims)
    if op in ("max", "argmin", "aminmax", "median", "kthvalue", "quantile"):
        x, dim = formulas.flattened(torch, x, dims)
        given = {"kthvalue": (1,), "quantile": (0.9,)}.get(op, ())
        result = getattr(x, op)(*given, dim=dim)
        return result[0] if isinstance(result, tuple) else result
    special = {
        "norm": lambda: torch.linalg.vector_norm(x, options.get("p", 2), dims),
        "rms": lambda: x.square().mean(dims).sqrt(),
        "nanrms": lambda: x.square().nanmean(dims).sqrt(),
        "nanvar": lambda: (
            (x - x.nanmean(dims, keepdim=True)).square().nansum(dims)
            / (x.isnan().logical_not().sum(dims) - 1)
        ),
        "prod": lambda: torch.prod(*formulas.flattened(torch, x, dims)),
        "histogram": lambda: x.histc(100, -4, 4) if len(dims) == x.ndim else None,
    }
    return special.get(op, lambda: getattr(x, op)(dim=dims))()


def typical(way):
    way()
    times = [seconds(way)]
    while len(times) < 25 and sum(times) < 0.03:
        times.append(seconds(way))
    return median(times)


def measure(rng, flats, size):
    dtype = rng.choice(DTYPES)
    op, _, p = rng.choice(ANY_DTYPE + FLOATING * ("float" in dtype)).partition(" ")
    ours, theirs = flats(dtype, 0)
    shape = draw_shape(rng, size // theirs.itemsize)
    view, take = draw_view(rng, shape)
    x, y = take(ours), take(theirs)
    dims = tuple(sorted(rng.sample(range(x.ndim), rng.randint(1, x.ndim))))
    length = math.prod(x.shape[d] for d in dims)
    if op == "histogram" and length < 1000:  # Its counts would dwarf the input.
        dims, length = tuple(range(x.ndim)), x.numel()
    options = {"p": float(p)} if p else {}
    options |= {
        "kthvalue": {"k": 1},
        "quantile": {"q": 0.9},
        "histogram": {"bins": 100, "range": (-4, 4)},
    }.get(op, {})
    peer_options, read = dict(options), theirs.itemsize * x.numel()
    roles = ["abs", "minus"] + ["where", "weights"] * (op in ("sum", "mean"))
    role = rng.choice(roles) if dtype in ("float32", "float64") and rng.random() < 0.35 else ""
    if role == "abs":
        options[role] = peer_options[role] = True
    elif role:
        other = flats({"where": "bool", "weights": "uint8"}.get(role, dtype), 1)
        sizes = [n if rng.random() < 0.7 else 1 for n in x.shape]
        options[role], peer_options[role] = (t[: math.prod(sizes)].reshape(sizes) for t in other)
        read += peer_options[role].nbytes
    backward = (
        dtype[-2:] in ("32", "64", "16")
        and op in FLOATING + ["sum", "amax"]
        and "float" in dtype
        and rng.random() < 0.3
    )

    def forward():
        result = x.reduce(op, dims, **options)[op]
        return result[0] if isinstance(result, tuple) else result

    x.requires_grad_(backward)
    result = forward()
    written = y.nbytes if backward else np.dtype(result.dtype).itemsize * result.numel()
    cell = {"op": op, "dtype": dtype, "backward": backward, "bytes": read + written, "peer": None}
    cell["name"] = " ".join(
        filter(
            None,
            [
                op,
                p,
                "backward" * backward,
                "of",
                dtype,
                str(shape),
                view,
                f"over {list(dims)}",
                role and f"with {role}",
            ],
        )
    )
    time.sleep(0.01)  # PyTorch's threads spin for KMP_BLOCKTIME.
    cell["ours"] = typical(result.backward if backward else forward)
    try:
        expected = in_pytorch(op, y.requires_grad_(backward) if backward else y, dims, peer_options)
    except RuntimeError:  # It lacks many ops for many dtypes.
        return cell
    if expected is None:
        return cell
    if backward:
        import torch

        ones = torch.ones_like(expected)
        cell["peer"] = typical(
            lambda: torch.autograd.grad(expected, y, ones, retain_graph=True)[0].contiguous()
        )
    else:
        cell["peer"] = typical(lambda: in_pytorch(op, y, dims, peer_options))
    if op != "histogram" and length <= 1 << 22:
        check(cell["name"], op, result, y.detach(), dims, peer_options)
    return cell


def check(name, op, result, y, dims, options):
    """Holds the last slice to PyTorch in float64."""
    last = tuple(slice(None) if d in dims else slice(-1, None) for d in range(y.ndim))
    wide = {
        k: v.expand(y.shape)[last].double() if hasattr(v, "expand") else v
        for k, v in options.items()
    }
    x = y[last].double()
    if op == "prod":  # By logarithms, since PyTorch's overflows on the way.
        x = x - wide.get("minus", 0)
        x = x.abs() if "abs" in wide else x
        expected = float(x.sign().prod() * x.abs().log().sum().exp())
    else:
        expected = float(in_pytorch(op, x, dims, wide))
    found = result[(-1,) * result.ndim].torch()
    rounded = float(found.new_tensor(expected) if found.is_floating_point() else expected)
    slack = {"float16": 2e-3, "bfloat16": 2e-2}.get(result.dtype, 1e-5)
    if not np.isclose(float(found), rounded, slack, 1e-6, equal_nan=True):
        raise SystemExit(f"{name} gave {found}, not {expected}")


def run(seed, count, kib):
    import torch

    size, rng, made = kib << 10, random.Random(seed), {}
    client = tenfold.local(devices="cpu")

    def flats(dtype, which):
        if (dtype, which) not in made:
            if sum(theirs.nbytes for _, theirs in made.values()) > 2 << 30:
                made.clear()
            kind = getattr(torch, dtype)
            period = torch.randn(1_000_003 + which)
            period = (
                period.to(kind)
                if kind.is_floating_point
                else (period.abs() * 9).to(torch.uint8).to(kind)
            )
            theirs = period.repeat(size // period.nbytes + 1)[: size // kind.itemsize].clone()
            made[dtype, which] = client.upload(theirs), theirs
        return made[dtype, which]

    plain = flats("float32", 0)[1]
    bandwidth = size / min(typical(plain.sum) for _ in range(5))
    cells = [measure(rng, flats, size) for _ in range(count)]
    compared = [cell for cell in cells if cell["peer"]]
    ratios = [cell["peer"] / cell["ours"] for cell in compared]
    slow = sum(ratio < 0.8 for ratio in ratios)
    print(
        f"Sweep of {kib} KiB, seed {seed}: {geometric_mean(ratios):.2f}x PyTorch over "
        f"{len(compared)} of {count} cells, of which {slow} are under 0.8x"
    )
    print("Worst against PyTorch:")
    for cell in sorted(compared, key=lambda cell: cell["peer"] / cell["ours"])[:10]:
        print(f"  {cell['peer'] / cell['ours']:.2f}x, {1e3 * cell['ours']:.3g} ms: {cell['name']}")
    print(f"Worst streaming cells against the {bandwidth / 1e9:.0f} GB/s of PyTorch's sum:")
    streaming = [cell for cell in cells if cell["op"] not in ORDER]
    for cell in sorted(streaming, key=lambda cell: cell["bytes"] / cell["ours"])[:10]:
        share = cell["bytes"] / bandwidth / cell["ours"]
        print(f"  {share:.0%}, {1e3 * cell['ours']:.3g} ms: {cell['name']}")


def print_sweep(*arguments):
    subprocess.run(
        [sys.executable, __file__, *map(str, arguments)],
        env=os.environ | PEER_ENVIRONMENT | {"KMP_BLOCKTIME": "2"},
        check=True,
    )


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
