"""Tables and a chart from {cell: {library: seconds}}."""

from statistics import geometric_mean

import grid
from libraries import BY_HAND


def best_peer(times):
    return min((name for name in times if name not in ("Tenfold", BY_HAND)), key=times.get)


def speedup(times, peer=None):
    return times[peer or best_peer(times)] / times["Tenfold"]


def table(results, describe):
    layouts = list(dict.fromkeys(cell.layout for cell in results))
    rows = {}
    for cell, times in results.items():
        rows.setdefault(cell.workload, []).append(describe(cell, times))
    lines = [["", *layouts], ["---"] * (len(layouts) + 1), *([k, *v] for k, v in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def initial(peer):
    return "C" if peer == "torch.compile" else peer[0]


def against_peers(cell, times):
    return f"{1e3 * times['Tenfold']:.3g}, {speedup(times):.1f}x {initial(best_peer(times))}"


def groups_of(cell):
    if cell.backward:
        return ["Backward"]
    kind = f"Order statistics: {cell.op}" if cell.op in grid.ORDER else "Forward without median"
    return ["Forward", kind] if cell.op in grid.FORWARD else [kind]


def print_report(results, bandwidth):
    def share(cell, times):
        return f"{cell.least_bytes / bandwidth / times['Tenfold']:.0%}"

    print("Worst cells:")
    for cell in sorted(results, key=lambda cell: speedup(results[cell]))[:10]:
        times = ", ".join(f"{name} {1e3 * t:.3g}" for name, t in results[cell].items())
        print(f"  {speedup(results[cell]):.2f}x  {cell.workload} on {cell.layout}: {times} ms")
    print("\nTenfold's median ms, its speed-up over the best peer, and that peer's initial")
    print("(C for torch.compile):\n")
    print(table(results, against_peers))
    print(f"\nShare of the {bandwidth / 1e9:.0f} GB/s that PyTorch's sum or copy reaches:\n")
    print(table(results, share), end="\n\n")
    groups = {}
    for cell, times in results.items():
        where = "the extra layouts" if cell.is_extra else "the grid"
        for name in groups_of(cell):
            groups.setdefault(f"{name}, {where}", []).append(times)
    for name, group in sorted(groups.items()):
        best = geometric_mean(map(speedup, group))
        pytorch = geometric_mean(speedup(t, "PyTorch") for t in group if "PyTorch" in t)
        print(f"{name}: {best:.2f}x the best peer, {pytorch:.2f}x PyTorch (geometric means)")
        if all(BY_HAND in times for times in group):
            strict = geometric_mean(min(speedup(t), speedup(t, BY_HAND)) for t in group)
            print(f"  {strict:.2f}x if closed forms compiled by JAX count as a peer")
    for name, cell in {c.layout: c for c in results}.items():
        permuted = f" permuted by {cell.order}" * (list(cell.order) != sorted(cell.order))
        print(f"{name}: {cell.shape}{permuted} over {cell.dims}")


def draw_chart(results, path, title):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenfold"})
    rows = {}
    for cell, times in results.items():
        if not cell.is_extra:
            rows.setdefault(cell.workload, []).append(speedup(times))
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 1.4), layout="constrained")
    means = [geometric_mean(row) for row in rows.values()]
    axes.barh(list(rows), [m - 1 for m in means], left=1, color="#9ecae1", label="geometric mean")
    dots = [(ratio, i) for i, row in enumerate(rows.values()) for ratio in row]
    axes.scatter(*zip(*dots, strict=True), s=10, color="#08306b", label="one layout", zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", title=title, xlabel="times faster than the best peer")
    ticks = [t for t in (0.5, 1, 2, 3, 5, 10, 20, 50) if t < 1.5 * max(dots)[0]]
    axes.set_xticks(ticks, [f"{t}x" for t in ticks])
    axes.minorticks_off()
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})
