"""The order statistics on data that defeats a careless selection, beside random data."""

import grid
import numpy as np
from libraries import Tenfold
from worker import seconds

PATTERNS = {
    "random": lambda x: x,
    "sorted": np.sort,
    "reversed": lambda x: np.sort(x)[::-1].copy(),
    "constant": np.ones_like,
    "two-valued": np.sign,
    "mostly zero": lambda x: x * (np.abs(x) > 2),
    "periodic": lambda x: np.resize(x[:64], x.size),
    "mostly NaN": lambda x: np.where(np.abs(x[::-1]) > 1.5, x, np.float32("nan")),
}


def print_patterns(cells, device, threads, count):
    library, normal = Tenfold(device, threads), grid.make_data("normal", count)
    cells = [cell for cell in cells if cell.op in grid.ORDER]
    cells += [cell._replace(op="nanmedian") for cell in cells if cell.op == "median"]
    ops, times = list(dict.fromkeys(cell.op for cell in cells)), {}
    print("\nThe most that a layout takes, relative to random data:\n")
    print(f"| | {' | '.join(ops)} |\n|{'---|' * (len(ops) + 1)}")
    for name, make in PATTERNS.items():
        flat = library.place(make(normal))
        for cell in cells:
            (way,) = library.ways(cell, flat)
            times[name, cell] = min(seconds(way), seconds(way))
        ratios = {cell: times[name, cell] / times["random", cell] for cell in cells}
        worst = [max(ratios[cell] for cell in cells if cell.op == op) for op in ops]
        print(f"| {name} | {' | '.join(f'{ratio:.1f}x' for ratio in worst)} |", flush=True)
