"""What the recognisers that run on torch share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rightvoice.recogniser.gpu import Fault, choose_device, driver_lists_a_card, explained


def torch_device(asked: str) -> str:
    """`cuda` only where a trial convolution runs."""
    return choose_device(asked, _torch_fault)


def _torch_fault() -> Fault | None:
    import torch

    try:
        torch.nn.functional.conv1d(*torch.ones(2, 1, 1, 8, device="cuda")).cpu()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        fault = explained(str(error).splitlines()[0], "Install torch with CUDA")
        return replace(fault, seen=torch.cuda.is_available() or driver_lists_a_card())
    return None


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Sums come out the same only on the same number of threads. The caller's own setting is put back."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
