"""What the recognisers that run on torch share."""

from collections.abc import Iterator
from contextlib import contextmanager

from rightvoice.errors import RightVoiceError


def torch_device(asked: str) -> str:
    """`cuda` only where a trial convolution runs."""
    if asked == "cpu":
        return "cpu"
    import torch

    try:
        torch.nn.functional.conv1d(*torch.ones(2, 1, 1, 8, device="cuda")).cpu()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        if asked == "auto":
            return "cpu"
        cause = f"the recogniser cannot run there ({str(error).splitlines()[0]})"
        raise RightVoiceError("--device cuda", cause, "Install torch with CUDA, or use --device cpu") from None
    return "cuda"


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
