"""How each library runs a cell. `ways` gives one function per way worth trying; each returns a
tuple of finished results."""

import math

import formulas
import grid
import numpy as np

BY_HAND = "JAX by hand"


class Library:
    def fetch(self, result):
        return np.asarray(result)


class Tenfold(Library):
    def __init__(self, device, threads):
        import tenfold

        self.client, self.device = tenfold.local(devices=device, threads=threads), device

    def place(self, array):
        return self.client.upload(array, self.device)

    def ways(self, cell, flat):
        x = cell.stored(flat).permute(cell.order)
        if cell.backward:
            y = x.requires_grad_().reduce(cell.op, cell.dims)[cell.op]
            grad = self.place(np.ones(cell.result_shape, np.float32))
            return [lambda: (y.backward(grad),)]
        if cell.op == "four":
            return [lambda: tuple(x.reduce(["mean", "var", "amin", "amax"], cell.dims).values())]
        if cell.op == "quantiles":
            return [lambda: (x.quantile(grid.Q, cell.dims),)]
        if cell.op.endswith(("median", "mode")):
            return [lambda: getattr(x, cell.op)(dim=cell.dims)[:1]]
        return [lambda: (getattr(x, cell.op)(dim=cell.dims),)]


class PyTorch(Library):
    def __init__(self, device, threads):
        import torch

        torch.set_num_threads(threads)
        self.torch, self.device = torch, device

    def place(self, array):
        return self.torch.from_numpy(array).to(self.device, copy=True)

    def fetch(self, result):
        return result.cpu().numpy()

    def forwards(self, op, x, dims):
        torch = self.torch

        def prod():
            y = x
            for dim in reversed(dims):
                y = y.prod(dim)
            return (y,)

        def quantiles():
            flat, dim = formulas.flattened(torch, x, dims)
            return (flat.quantile(q, dim),)

        def four(extremes):
            return *torch.var_mean(x, dims)[::-1], *extremes

        if op == "four":
            fused = [lambda: four(x.aminmax(dim=dims[0] if x.ndim > 1 else None))]
            return [lambda: four((x.amin(dims), x.amax(dims)))] + fused * (len(dims) == 1)
        q = torch.tensor(grid.Q, device=x.device)
        if op == "quantiles" and math.prod(x.shape[d] for d in dims) > 1 << 24:
            return []  # It refuses such slices.
        special = {
            "median": lambda: torch.median(*formulas.flattened(torch, x, dims))[:1],
            "mode": lambda: torch.mode(*formulas.flattened(torch, x, dims))[:1],
            "quantiles": quantiles,
            "prod": prod,
            "argmax": lambda: (torch.argmax(*formulas.flattened(torch, x, dims)),),
            "norm": lambda: (torch.linalg.vector_norm(x, dim=dims),),
        }
        return [special.get(op, lambda: (getattr(x, op)(dim=dims),))]

    def candidates(self, cell, x):
        return self.forwards(cell.op, x, cell.dims)

    def ways(self, cell, flat):
        x = cell.stored(flat).permute(cell.order).requires_grad_(cell.backward)
        ways = self.candidates(cell, x)
        if cell.backward:
            (y,) = ways[0]()
            grad = self.torch.ones_like(y)

            def backward():
                (gradient,) = self.torch.autograd.grad(y, x, grad, retain_graph=True)
                return (gradient.contiguous() if 0 in gradient.stride() else gradient,)

            ways = [backward]
        return [self.waiting(way) for way in ways]

    def waiting(self, way):
        return way if self.device == "cpu" else lambda: (way(), self.torch.cuda.synchronize())[0]


class TorchCompile(PyTorch):
    """Compiled for each cell's very shape, before it is timed. So is the backward pass."""

    def __init__(self, device, threads):
        super().__init__(device, threads)
        import torch._functorch.config

        # Else a compiled backward pass may overwrite what it saved, and run only once.
        torch._functorch.config.donated_buffer = False

    def candidates(self, cell, x):
        if cell.op in grid.ORDER:
            return []  # It calls PyTorch's own kernels for these.
        self.torch.compiler.reset()
        way = self.forwards(cell.op, x, cell.dims)[0]
        return [self.torch.compile(way, fullgraph=True, dynamic=False)]


class NumPy(Library):
    def __init__(self, device, threads):
        self.xp = np

    def place(self, array):
        return self.xp.asarray(array)

    def ways(self, cell, flat):
        xp, x = self.xp, cell.stored(flat).transpose(cell.order)
        if cell.op == "mode":
            return []
        if not cell.backward:
            return [lambda: formulas.forward(xp, cell.op, x, cell.dims)]
        saved = formulas.saved_for_backward(xp, cell.op, x, cell.dims)
        grad = xp.ones(cell.result_shape, np.float32)
        return [lambda: (formulas.backward(xp, cell.op, x, cell.dims, saved, grad),)]


class CuPy(NumPy):
    def __init__(self, device, threads):
        import cupy

        self.xp = cupy

    def fetch(self, result):
        return result.get()

    def ways(self, cell, flat):
        wait = self.xp.cuda.runtime.deviceSynchronize
        return [lambda way=way: (way(), wait())[0] for way in super().ways(cell, flat)]


class Jax(Library):
    def __init__(self, device, threads):
        import jax

        self.jax, self.device = jax, jax.devices(device.partition(":")[0])[0]

    def place(self, array):
        return self.jax.device_put(array, self.device)

    def compiled(self, function, *arguments):
        jitted = self.jax.jit(function)
        return lambda: self.jax.block_until_ready(jitted(*arguments))

    def ways(self, cell, flat):
        jax, xp, stored = self.jax, self.jax.numpy, cell.stored(flat)

        if cell.op == "mode":
            return []

        def forward(x):
            return formulas.forward(xp, cell.op, x, cell.dims)

        if not cell.backward:
            return [self.compiled(lambda x: forward(x.transpose(cell.order)), stored)]

        def pull_anew(x, grad):
            return jax.vjp(forward, x.transpose(cell.order))[1]((grad,))

        pull = jax.vjp(forward, stored.transpose(cell.order))[1]
        grad = self.place(np.ones(cell.result_shape, np.float32))
        # Its saved results may be as large as the input, and cost more than computing them anew.
        return [
            self.compiled(lambda pull, grad: pull((grad,)), pull, grad),
            self.compiled(pull_anew, stored, grad),
        ]


class JaxByHand(Jax):
    """Not JAX's gradients, but the closed forms that NumPy gets, each compiled into one pass."""

    def ways(self, cell, flat):
        if not cell.backward:
            return []
        xp, stored = self.jax.numpy, cell.stored(flat)

        def backward(x, *others):
            return (formulas.backward(xp, cell.op, x.transpose(cell.order), cell.dims, *others),)

        saved = formulas.saved_for_backward(xp, cell.op, stored.transpose(cell.order), cell.dims)
        grad = self.place(np.ones(cell.result_shape, np.float32))
        return [self.compiled(backward, stored, saved, grad)]


class OnnxRuntime(Library):
    VARIANCE = """mean = ReduceMean(x, axes) centered = Sub(x, mean)
        squares = ReduceSumSquare<keepdims=0>(centered, axes) var = Div(squares, divisor)"""
    GRAPHS = {
        "sum": ("y", "y = ReduceSum<keepdims=0>(x, axes)"),
        "prod": ("y", "y = ReduceProd<keepdims=0>(x, axes)"),
        "amax": ("y", "y = ReduceMax<keepdims=0>(x, axes)"),
        "argmax": ("y", "y = ArgMax<keepdims=0, axis={axis}>(x)"),
        "var": ("var", VARIANCE),
        "norm": ("y", "y = ReduceL2<keepdims=0>(x, axes)"),
        "logsumexp": ("y", "y = ReduceLogSumExp<keepdims=0>(x, axes)"),
        "nanmean": (
            "y",
            """nan = IsNaN(x) kept = Where(nan, zero, x) sum = ReduceSum<keepdims=0>(kept, axes)
            real = Not(nan) ones = Cast<to=1>(real) n = ReduceSum<keepdims=0>(ones, axes)
            y = Div(sum, n)""",
        ),
        "four": (
            "y var low high",
            VARIANCE
            + """ y = Squeeze(mean, axes) low = ReduceMin<keepdims=0>(x, axes)
            high = ReduceMax<keepdims=0>(x, axes)""",
        ),
    }

    def __init__(self, device, threads):
        self.threads = threads

    def place(self, array):
        return array

    def ways(self, cell, flat):
        import onnx.parser
        import onnxruntime

        x, dims = cell.stored(flat), list(cell.dims)
        several = cell.op == "argmax" and len(dims) > 1
        # It has neither gradients nor strided views.
        if cell.backward or list(cell.order) != sorted(cell.order) or several:
            return []
        if cell.op not in self.GRAPHS:
            return []
        names, body = self.GRAPHS[cell.op]
        kind = "int64" if cell.op == "argmax" else "float"
        outputs = ", ".join(f"{kind}[] {name}" for name in names.split())
        divisor = float(np.prod([x.shape[d] for d in dims]) - 1)
        model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
            cell (float{list(x.shape)} x) => ({outputs}) {{
                axes = Constant<value_ints={dims}>() zero = Constant<value_float=0.0>()
                divisor = Constant<value_float={divisor}>() {body.format(axis=dims[0])} }}""")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [lambda: tuple(session.run(None, {"x": x}))]


LIBRARIES = {
    "Tenfold": Tenfold,
    "PyTorch": PyTorch,
    "torch.compile": TorchCompile,
    "JAX": Jax,
    BY_HAND: JaxByHand,
    "NumPy": NumPy,
    "ONNX Runtime": OnnxRuntime,
    "CuPy": CuPy,
}
