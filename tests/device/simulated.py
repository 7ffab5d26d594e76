"""A second device, `sim:0`, that computes on the CPU but keeps CUDA's and MPS's rules.

Importing this changes torch for good, so only `work.py` does, in a process of its own.
"""

import torch
import torch.utils._device
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("sim")
DEVICE, aten = torch.device("sim", 0), torch.ops.aten
WATCHERS = []  # each is called before every operation on the device
_TRANSFERS = {aten.copy_, aten._to_copy, aten.to, aten._copy_from}
_INDEXING = {aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}  # these take CPU indices


class Sim(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        if inner.dtype == torch.float64:
            raise TypeError("float64 on the device (MPS has none)")
        with torch.inference_mode(inner.is_inference()):
            layout = inner.shape, inner.stride(), inner.storage_offset()
            self = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=inner.dtype, device=DEVICE)
        self.inner = inner
        return self

    def __repr__(self):
        return f"Sim({self.inner!r})"

    def tolist(self):
        return self.cpu().tolist()

    def new_tensor(self, data, **options):
        return _tensor(data, **{"dtype": self.dtype, "device": DEVICE} | options)

    def __deepcopy__(self, memo):
        return self.clone()

    def __tensor_flatten__(self):
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Sim(parts["inner"])

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, *args, **(kwargs or {}))


def _run(op, *args, **kwargs):
    for watch in WATCHERS:
        watch()
    packet, leaves = op.overloadpacket, _leaves((*args, *kwargs.values()))
    checked = [args[0], *args[2:]] if packet in _INDEXING and isinstance(args[0], Sim) else leaves
    on_cpu = any(isinstance(x, torch.Tensor) and not isinstance(x, Sim) and x.dim() for x in checked)
    if on_cpu and packet not in _TRANSFERS and any(isinstance(x, Sim) for x in leaves):
        raise RuntimeError(f"Expected all tensors to be on the same device: {op}")
    if any(isinstance(x, torch.Generator) for x in leaves):
        raise RuntimeError(f"A CPU generator for the device: {op}")
    if packet is aten._copy_from:
        _unwrapped(args[1]).copy_(_unwrapped(args[0]))
        return args[1]
    result = op(*_mapped(_unwrapped, args), **{name: _mapped(_unwrapped, x) for name, x in kwargs.items()})
    target = kwargs.get("device") or next((x for x in args if isinstance(x, torch.device)), None)
    if target is not None and target.type == "cpu":
        return result.clone()
    owners = {id(_unwrapped(x)): x for x in leaves if isinstance(x, torch.Tensor)}

    def wrapped(value):
        if not isinstance(value, torch.Tensor):
            return value
        return owners[id(value)] if id(value) in owners and op._schema.is_mutable else Sim(value)

    return _mapped(wrapped, result)


# An operator nests only lists and tuples. torch's general `tree_map` would cost more than the operation.
def _leaves(values):
    return [leaf for x in values for leaf in (_leaves(x) if isinstance(x, list | tuple) else (x,))]


def _mapped(function, value):
    if isinstance(value, list | tuple):
        return type(value)([_mapped(function, each) for each in value])
    return function(value)


def _unwrapped(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.inner if isinstance(value, Sim) else value


def _tensor(data, *, device=None, _real=torch.tensor, **options):
    """The real one moves its result with Python's dispatch switched off."""
    made = _real(_mapped(_unwrapped, data), **options)
    return made if device is None else made.to(device)


_library = torch.library.Library("aten", "IMPL")
for _op in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten._copy_from.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.eye.default,
):
    _library.impl(_op, lambda *args, _op=_op, **kwargs: _run(_op, *args, **kwargs), "PrivateUse1")

torch.utils._device._device_constructors()  # cached before the next line, for `with torch.device`
torch.tensor = _tensor
