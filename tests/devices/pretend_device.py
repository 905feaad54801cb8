"""A pretend GPU: tensors stay on the CPU, but say that they are on `cuda` or `mps`, and keep that device's rules.

Every call into torch passes through `PretendDevice`. It marks the memory of a result with the device that the result
would be on, and raises where the device would:

- tensors of two devices in one operation, a CPU generator for a GPU's numbers, or `numpy()` of a GPU's tensor;
- fused AdamW on tensors whose strides differ;
- on `mps`, float64, and any operator for which torch's own table lists no MPS kernel;
- on `cuda`, what `pretend_cuda` refuses of graphs and streams.

It shows nothing of a real GPU's speed, rounding, memory or timing between streams.
"""

import re
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib.resources import files
from unittest import mock

import torch
from pretend_cuda import Cuda, Kernels, leaves
from torch import Tensor
from torch.overrides import TorchFunctionMode

from acquire import devices
from acquire.surrogates._nn import cuda_graph, manual_backprop

CPU = torch.device("cpu")
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_TO_THE_HOST = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
# These take tensors of any devices, and their result is where the first is.
_FROM_THE_FIRST = {"copy_", "expand_as", "view_as", "reshape_as", "new_tensor", "__set__", "backward", "is_same_size"}
_FROM_THE_FIRST |= {"_has_compatible_shallow_copy_type", "__deepcopy__"}
_RANDOM = {"randn", "rand", "randint", "randperm", "normal", "multinomial", "bernoulli", "normal_", "uniform_"}

_passed = set()


def _memory(tensor):
    """What holds the mark: the storage, which views share."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def device_of(tensor):
    with torch._C.DisableTorchFunction():
        return _memory(tensor).__dict__.get("pretend_device", CPU)


def _indexed(device):
    device = torch.device(device)
    return device if device.index is not None or device.type not in ("cuda", "mps") else torch.device(device.type, 0)


@cache
def without_mps_kernel():
    """The operators that have kernels for some devices and none for MPS, by the table that torch is built from."""
    table = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry.partition("(")[0]: entry for entry in re.sub("#.*", "", table).split("- func: ")[1:]}

    def lacks(entry):
        keys = re.findall(r"\w+", " ".join(re.findall(r"^    (\w[\w, ]*):", entry, re.MULTILINE)))
        if "MPS" in keys or any(key.startswith("Composite") for key in keys):
            return False
        delegate = re.search(r"structured_delegate: (\S+)", entry)
        return lacks(entries[delegate[1]]) if delegate else "CPU" in keys

    return {name for name, entry in entries.items() if lacks(entry)}


class _AppleKernels(Kernels):
    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        name = kernel.__name__.removesuffix(".default")
        if name in without_mps_kernel() and any(device_of(tensor) != CPU for tensor in leaves(args)):
            raise NotImplementedError(f"The operator 'aten::{name}' is not currently implemented for the MPS device.")
        return kernel(*args, **(kwargs or {}))


class PretendDevice(TorchFunctionMode):
    """`calls` counts the operations on the device. `fault`, if set, is called before each with its name and tensors."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.cuda, self.calls, self.fault = kind, Cuda(), 0, None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, args, kwargs)
        if name == "as_tensor" and isinstance(args[0], Tensor):
            return self._moved("to", args, kwargs)
        if name == "_parse_to":  # How a module reads the arguments of `to`.
            device, *rest = function(*args, **kwargs)
            return device_of(args[0]) if args and isinstance(args[0], Tensor) else device, *rest
        if name == "device":
            return function(*args, **kwargs)
        tensors = leaves([*args, *kwargs.values()])
        places = [device_of(tensor) for tensor in tensors]
        gpu = next((place for place in places if place is not CPU), None)
        result_on = places[0] if name in _FROM_THE_FIRST and places else gpu or CPU
        if kwargs.get("device") is not None and (named := _indexed(kwargs["device"])).type != "meta":
            result_on, kwargs = CPU if named == CPU else named, kwargs | {"device": CPU}
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if gpu is None and result_on is CPU:
            return function(*args, **kwargs)
        if name in ("grad", "backward"):  # The forward pass has been checked. Each gradient is where its input is.
            with self._kernels():
                found = function(*args, **kwargs)
            for gradient, of in zip(found or (), leaves(args[1:2]), strict=False):
                self._mark(gradient, device_of(of))
            return found
        self._check(name, args, kwargs, tensors, places)
        # Watching the kernels is slow, so a call is watched only until one of its form has passed.
        form = function, self.kind, *((tensor.ndim, tensor.dtype) for tensor in tensors), *kwargs
        with nullcontext() if form in _passed else self._kernels():
            result = function(*args, **kwargs)
        _passed.add(form)
        return self._mark(result, result_on, tensors)

    def _kernels(self):
        return _AppleKernels() if self.kind == "mps" else nullcontext()

    def _attribute(self, getter, tensor):
        name, place = getattr(getter.__self__, "__name__", ""), device_of(tensor)
        if place is not CPU and name in ("device", "is_cuda", "is_mps", "is_cpu"):
            return place if name == "device" else name == f"is_{place.type}"
        return self._mark(getter(tensor), place)

    def _mark(self, result, device, inputs=()):
        for tensor in leaves(result) if device is not CPU else ():
            if device.type != self.kind:
                raise RuntimeError(f"Torch not compiled with {device.type.upper()} enabled")
            if self.kind == "mps" and tensor.dtype == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype, as the MPS framework has none.")
            if not any(tensor is given for given in inputs):
                _memory(tensor).pretend_device = device
        return result

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        source = device_of(tensor)
        target, dtype = {"cpu": CPU, "cuda": torch.device("cuda", 0)}.get(name, source), tensor.dtype
        for given in [*rest, kwargs.get("device"), kwargs.get("dtype")]:
            if isinstance(given, Tensor):
                target, dtype = device_of(given), given.dtype
            elif isinstance(given, str | torch.device):
                target = CPU if _indexed(given) == CPU else _indexed(given)
            elif isinstance(given, torch.dtype):
                dtype = given
        if target != source:
            self._count("to", [tensor])
            self.cuda.refuse_if_capturing("a copy between devices")
        layout = kwargs.get("memory_format", torch.preserve_format)
        moved = tensor.to(dtype, copy=target != source or kwargs.get("copy", False), memory_format=layout)
        return self._mark(moved, target)

    def _count(self, name, tensors):
        self.calls += 1
        if self.fault:
            self.fault(name, tensors)

    def _check(self, name, args, kwargs, tensors, places):
        self._count(name, tensors)
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError(f"can't convert {places[0]} device type tensor to numpy. Use Tensor.cpu() first.")
        if name in _RANDOM and kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a '{self.kind}' device type for generator but found 'cpu'")
        if name == "_fused_adamw_":
            for group in zip(*args[:4], strict=True):
                if len({tuple(s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1) for t in group}) > 1:
                    raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, layout")
        on_host = [tensor for tensor, place in zip(tensors, places, strict=True) if place is CPU]
        if name in _TO_THE_HOST or name in ("tensor", "as_tensor", "new_tensor") or any(t.ndim for t in on_host):
            self.cuda.refuse_if_capturing(name)
        if name in _INDEXING and list in map(type, args[1] if isinstance(args[1], tuple) else args[1:2]):
            self.cuda.refuse_if_capturing("indexing by a list")
        if len(set(places)) > 1 and not self._may_mix(name, args, kwargs, on_host, places):
            found = ", ".join(f"{place} {list(t.shape)}" for t, place in zip(tensors, places, strict=True))
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}, but found {found}")

    @staticmethod
    def _may_mix(name, args, kwargs, on_host, places):
        if name in _FROM_THE_FIRST:
            return True
        if name in _INDEXING:
            indices = leaves(args[1])
            if any(device_of(index) not in (CPU, places[0]) for index in indices if index.ndim):
                return False
            # A slice is assigned to by a copy, which may cross devices.
            is_copy = not any(index.ndim for index in indices)
            return is_copy or all(device_of(value) == places[0] or not value.ndim for value in leaves(args[2:]))
        if len(set(places) - {CPU}) > 1 or name == "stack":
            return False
        is_in_place = re.fullmatch(r"[a-z_]*[a-z]_|__i(add|sub|mul|truediv|pow|and|or)__", name)
        written = leaves([args[0] if is_in_place else None, kwargs.get("out")])
        if any(device_of(tensor) is CPU for tensor in written):
            return False
        return all(tensor.shape == (0,) if name == "cat" else not tensor.ndim for tensor in on_host)


@contextmanager
def pretend(kind):
    """Have torch find one GPU of this kind, `cuda` or `mps`, and acquire forget what it knows of devices."""
    device, group = PretendDevice(kind), torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def grouped(lists, *more):
        """An optimiser sorts its tensors by device in C++, which sees the CPU."""
        return {(device_of(lists[0][0]), dtype): found for (_, dtype), found in group(lists, *more).items()}

    stand_ins = [
        (torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(grouped)),
        (torch.backends.mps, "is_available", lambda: kind == "mps"),
        (torch.mps, "synchronize", lambda: None),
        (torch.cuda, "is_available", lambda: False),
        (torch.cuda, "device_count", lambda: 0),
        *((torch.cuda, name, value) for name, value in device.cuda.functions().items() if kind == "cuda"),
        (Tensor, "record_stream", lambda *_: None),
        (devices, "_findings", devices._Findings()),
        (cuda_graph, "_our_streams", set()),
        (cuda_graph, "_idle_streams", type(cuda_graph._idle_streams)(list)),
    ]
    with ExitStack() as stack:
        for owner, name, value in stand_ins:
            stack.enter_context(mock.patch.object(owner, name, value))
        manual_backprop._cached_buffers.cache_clear()
        stack.callback(manual_backprop._cached_buffers.cache_clear)
        yield stack.enter_context(device)
