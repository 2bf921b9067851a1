"""Choosing a device and a precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from frl_cli.errors import DeviceError, UsageError, one_line
from frl_cli.options import Precision

_DTYPES: dict[str, torch.dtype] = {
    Precision.FP32: torch.float32,
    Precision.BF16: torch.bfloat16,
    Precision.FP16: torch.float16,
}


def pick_device(name: str) -> torch.device:
    """Return the named device, proven to work. Only `auto` ever settles for the CPU."""
    # On CUDA, float32 convolutions would otherwise keep ten bits, too few for T of a depth map.
    torch.backends.cudnn.allow_tf32 = False
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}") from None
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise DeviceError(f"device {name} is not available: {one_line(error)[:120]}") from error
    return device


def pick_dtype(precision: str, device: torch.device, training: bool = False) -> torch.dtype:
    """Return the named precision; for `auto`, a reduced one only where the hardware is faster."""
    if precision != Precision.AUTO:
        return _DTYPES[precision]
    if device.type == "cuda":
        if not training:
            return torch.float16
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float32
    return torch.bfloat16 if has_native_bfloat16(device) else torch.float32


def has_native_bfloat16(device: torch.device) -> bool:
    """Tell whether `device` is a CPU that computes in bfloat16 and does not just emulate it."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Tell whether `device` is an x86 CPU for which oneDNN has kernels in `dtype`."""
    if dtype == torch.bfloat16:
        return has_native_bfloat16(device)
    x86 = device.type == "cpu" and torch.cpu._is_avx2_supported()
    return x86 and dtype == torch.float32 and torch.backends.mkldnn.is_available()


def largest_int8_weight() -> int:
    """Return the largest weight whose products with bytes this x86 CPU sums exactly."""
    # Without VNNI, each two products are first summed in 16 bits, which 2 · 255 · 64 just fits.
    return 127 if torch.cpu._is_vnni_supported() else 64


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Let torch use `count` threads for the calling thread's work."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
