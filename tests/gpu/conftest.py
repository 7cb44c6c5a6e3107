"""The tests here run on CUDA where there is some, and otherwise on a simulation of it.

The simulated device computes on the CPU. Like CUDA, it refuses to mix its tensors with the CPU's, to hand one to
NumPy, to draw from a CPU generator, and to run fused Adam on unlike layouts. So it finds what is on the wrong
device. It says nothing of speed, memory, TF32, autocast or CUDA's own kernels.
"""

from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import torch
from lightning.pytorch.accelerators import AcceleratorRegistry, CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing

from whybrain.models import devices

NAME = "simulated"
aten = torch.ops.aten
COPIES = {aten._to_copy, aten.copy_}
TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
JOINS, FUSED = {aten.stack, aten.cat}, {aten._fused_adam_, aten._fused_adamw_}
FACTORIES = [aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.eye.default]  # and so all


class Simulated(torch.Tensor):
    """Says that it is on the simulated device, and holds a CPU tensor."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    n_made = 0

    @staticmethod
    def __new__(cls, held):
        Simulated.n_made += 1
        held = held.resolve_conj().resolve_neg()
        with torch._C._InferenceMode(False):
            tensor = cls._make_wrapper_subclass(
                cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=f"{NAME}:0"
            )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"Simulated({self.held})"

    def __reduce_ex__(self, protocol):  # loading maps every tensor to the CPU anyway
        return self.held.__reduce_ex__(protocol)

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a simulated tensor to numpy. Use Tensor.cpu() first.")
        return self.held.numpy(force=True).copy()

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, _types, arguments=(), options=None):
        if torch.is_inference_mode_enabled() and operation._can_decompose():  # which autograd would have done
            return operation.decompose(*arguments, **options or {})
        return simulate(operation, *arguments, **options or {})


def simulate(operation, *arguments, **options):
    given, asked = [], options.get("device")
    held, plain = unwrap(arguments, given), {name: unwrap(value, given) for name, value in options.items()}
    check(operation, arguments, options, [tensor for tensor in given if type(tensor) is not Simulated])
    result = operation(*held, **plain if asked is None else plain | {"device": devices.CPU})
    if asked == devices.CPU or (operation is aten.copy_.default and arguments[0].is_cpu):
        return result
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, arguments, options, arguments[0])
    return wrap(result, given if operation._schema.is_mutable else [])


def unwrap(value, tensors):
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return getattr(value, "held", value)
    return [unwrap(each, tensors) for each in value] if isinstance(value, list | tuple) else value


def wrap(value, written):
    if isinstance(value, torch.Tensor):
        same = [tensor for tensor in written if getattr(tensor, "held", None) is value]
        return same[0] if same else Simulated(value)
    return type(value)(wrap(each, written) for each in value) if isinstance(value, list | tuple) else value


def check(operation, arguments, options, on_cpu):
    packet = operation.overloadpacket
    if packet in TAKE_CPU_INDICES and not arguments[0].is_cpu:
        on_cpu = [values for values in arguments[2:3] if values.is_cpu]
    if on_cpu and packet not in COPIES:  # of the CPU's tensors, only single numbers may be read
        is_written = operation._schema.is_mutable and on_cpu[0] is arguments[0]
        if is_written or packet in JOINS or any(tensor.ndim for tensor in on_cpu):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
    if options.get("generator") is not None:
        raise RuntimeError(f"Expected a generator of the same device, in {operation}")
    if packet in FUSED and any(len(set(map(layout, alike))) > 1 for alike in zip(*arguments[:4], strict=True)):
        raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, and layout")


def layout(tensor):
    return tensor.dtype, *(step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1)


def copy_from(source, target, *_):
    """For ``torch.tensor(values, device=...)``, which passes a subclass by."""
    target.held.copy_(source)
    return target


class SimulatedAccelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


def pytest_collection_modifyitems(items):
    """A backend cannot be unregistered, so the tests that need one come last."""
    items.sort(key=lambda item: Path(__file__).parent in item.path.parents)


@pytest.fixture(scope="session")
def backend():
    if torch.cuda.is_available():
        pytest.skip("a process has one kind of accelerator, and this one has a real one")
    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this version of torch cannot define a device in Python")
    backend_registration._setup_privateuseone_for_python_backend(NAME)
    torch.get_device_module(NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]
    AcceleratorRegistry.register(NAME, SimulatedAccelerator)
    with torch.library._scoped_library("aten", "IMPL") as library:
        for factory in FACTORIES:
            library.impl(factory, partial(simulate, factory), "PrivateUse1")
        library.impl("_copy_from", copy_from, "PrivateUse1")
        yield


@contextmanager
def simulation():
    """Inside, whybrain and Lightning find the simulated device where they look for CUDA."""

    def root_device(strategy):
        return device if isinstance(strategy.accelerator, SimulatedAccelerator) else devices.CPU

    device, n_before = torch.device(NAME, 0), Simulated.n_made
    with pytest.MonkeyPatch.context() as patch, torch.autograd.set_multithreading_enabled(False):
        patch.setattr(devices, "GPU", device)
        patch.setattr(SingleDeviceStrategy, "root_device", property(root_device))
        patch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)  # parameters keep their identity
        yield device
    assert Simulated.n_made > n_before, "nothing ran on the device"


@contextmanager
def real_cuda():
    n_before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "GPU", torch.device("cuda"))
        yield torch.device("cuda", torch.cuda.current_device())
    assert torch.cuda.memory_stats().get("allocation.all.allocated", 0) > n_before, "nothing ran on the device"


@pytest.fixture(params=["simulation", "cuda"])
def gpu(request, monkeypatch, capsys):
    """``with gpu() as device:`` gives the code a GPU, and checks that it is used. Outside, there is none."""
    monkeypatch.setattr(devices, "GPU", devices.CPU)
    if request.param == "simulation":
        request.getfixturevalue("backend")
    elif not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    yield simulation if request.param == "simulation" else real_cuda
    assert "fails on the GPU" not in capsys.readouterr().err
