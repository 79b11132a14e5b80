"""Runs one call on PyTorch and on Tenfold."""

from dataclasses import dataclass

import tenfold
import torch


@dataclass
class Case:
    op: str
    input: torch.Tensor
    args: tuple
    kwargs: dict
    pytorch: object  # The function, of (input, *args, **kwargs).
    expected: list | Exception = None
    found: list | Exception = None
    remote: list = None  # The Tensors behind `found`.
    expected_gradient: torch.Tensor = None
    found_gradient: torch.Tensor = None

    def __str__(self):
        call = f"{self.op} {self.args} {self.kwargs} of {self.input.dtype} {self.input.shape}"
        gradients = f"{self.expected_gradient}\n{self.found_gradient}"
        return f"{call}\n{self.input}\nPyTorch: {self.expected}\nTenfold: {self.found}\n{gradients}"

    def on_pytorch(self, source):
        return as_list(self.pytorch(source, *self.args, **self.kwargs))

    def in_float64(self, source):
        """The reference for values, which is exact arithmetic and not PyTorch's rounding."""
        if self.kwargs.get("dtype"):
            return self.on_pytorch(source)
        args = [arg.detach().double() if torch.is_tensor(arg) else arg for arg in self.args]
        return as_list(self.pytorch(source.double(), *args, **self.kwargs))


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def upload_with_strides(client, tensor):
    """So that PyTorch's non-contiguous samples are non-contiguous on the server too."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    storage = client.upload(tensor.as_strided([count], [1], 0))
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def call_tenfold(client, case, method):
    def place(value):
        if isinstance(value, tuple):
            return tuple(map(place, value))
        return upload_with_strides(client, value) if torch.is_tensor(value) else value

    x = place(case.input).requires_grad_(case.input.is_floating_point())
    return as_list(method(x, *case.args, **{k: place(v) for k, v in case.kwargs.items()}))


def run(client, case, method):
    """Fills in the results or errors of both sides, and the gradients of a random cotangent."""
    try:
        case.expected = case.on_pytorch(case.input)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        case.expected = error
    try:
        case.remote = call_tenfold(client, case, method)
        case.found = [result.torch() for result in case.remote]
    except tenfold.Error as error:
        case.found = error
    if isinstance(case.expected, Exception) or isinstance(case.found, Exception):
        return
    if not case.input.is_floating_point():
        return
    source = case.input.clone() if case.kwargs.get("dtype") else case.input.double().clone()
    exact = case.in_float64(source.requires_grad_())
    case.expected = [e.detach().to(p.dtype) for e, p in zip(exact, case.expected, strict=True)]
    floating = [i for i, result in enumerate(exact) if result.requires_grad]
    if floating and [r.shape for r in exact] == [r.shape for r in case.found]:
        grads = [torch.randn(exact[i].shape).to(exact[i].dtype) for i in floating]
        outputs = [exact[i] for i in floating]
        (gradient,) = torch.autograd.grad(outputs, source, grads, materialize_grads=True)
        case.expected_gradient = gradient.to(case.input.dtype)
        case.found_gradient = tenfold.backward([case.remote[i] for i in floating], grads).torch()


def close(found, expected):
    """Equal in shape and dtype, and in value within PyTorch's own default tolerances."""
    try:
        torch.testing.assert_close(found, expected, equal_nan=True)
    except AssertionError:
        return False
    return True


def agrees(case):
    if isinstance(case.expected, Exception) or isinstance(case.found, Exception):
        refused = isinstance(case.found, tenfold.Error) and case.found.code.name != "INTERNAL"
        return refused and isinstance(case.expected, Exception)
    return close(case.found, case.expected) and close(case.found_gradient, case.expected_gradient)
