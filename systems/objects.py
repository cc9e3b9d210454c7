"""A system that is an object in the caller's process: sending it to another, and telling whether it has changed."""

import hashlib
import inspect
import pickle
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import StreamingSystem, System
from rightvoice.systems.temporary import writing_temporary

PICKLE, IMPORT_PATH = "system.pickle", "path.pickle"
# What cloudpickle keeps of a class or a function that has no bearing on what it does.
_INCIDENTAL = ("__firstlineno__", "__slotnames__", "_cloudpickle_submodules")
_RANDOM_CLASS_ID = re.compile(r"[0-9a-f]{32}")


def pickle_system(system: System | Callable[..., Any], folder: Path) -> Path:
    """The import path goes along, so that the system's modules are found."""
    try:
        with _unfindable_modules_by_value():
            data = cloudpickle.dumps(system)
    except Exception as error:  # An object's own pickling code may raise anything.
        remedy = "Give a rightvoice.System whose `load` makes the model, or name it as module:callable"
        raise RightVoiceError("the system", f"it cannot be sent to another process ({error})", remedy) from None
    with writing_temporary(folder):
        (folder / PICKLE).write_bytes(data)
        (folder / IMPORT_PATH).write_bytes(pickle.dumps(sys.path))
    return folder / PICKLE


@contextmanager
def _unfindable_modules_by_value() -> Iterator[None]:
    """A module that was loaded from its file's path cannot be imported by name in another process."""
    loaded = {name: module for name, module in sys.modules.copy().items() if "." not in name and name != "__main__"}
    registered = cloudpickle.list_registry_pickle_by_value()
    unfindable = [
        module
        for name, module in loaded.items()
        if type(module) is ModuleType
        and module.__name__ == name
        and name not in registered
        and not isinstance(getattr(module.__spec__, "loader", None), ExtensionFileLoader)
        and not any(finder.find_spec(name, None) for finder in sys.meta_path)
    ]
    for module in unfindable:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in unfindable:
            cloudpickle.unregister_pickle_by_value(module)


def unpickle_system(path: Path) -> tuple[System | Callable[..., Any], Path | None]:
    """The object, and its source file if it has one."""
    sys.path[:0] = pickle.loads(path.with_name(IMPORT_PATH).read_bytes())
    found = pickle.loads(path.read_bytes())
    start = found.start if isinstance(found, StreamingSystem) else None
    module = inspect.getmodule(start or (found.load if isinstance(found, System) else found))
    source = getattr(module, "__file__", None)
    return found, Path(source) if source and module is not sys.modules["__main__"] else None


def fingerprint(system: object) -> str:
    """A digest of the object's code and data, and of the user's own modules that it names, equal in any process."""
    hasher = hashlib.sha256()
    pickler = _SteadyPickler(SimpleNamespace(write=hasher.update))
    pickler.dump(system)
    for name in sorted(pickler.modules):
        if source := _own_source(name):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()[:16]


class _SteadyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs between two pickles of equal objects. What it writes cannot be loaded.

    A difference that it does not know of can only refuse a resume, never allow a wrong one.
    """

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> object:
        if type(value) is str:  # pickle writes an equal string again, or refers back to it, as it was interned
            return None, value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset) and all(type(each) is str for each in value):
            return type(value), sorted(value)
        if isinstance(value, CodeType):  # a notebook names each cell's file after its process
            return value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        torch = sys.modules.get("torch")
        if torch and type(value) in (torch.Tensor, torch.nn.Parameter) and _is_plain(value, torch):
            # torch names a tensor's storage after its address.
            data = value.detach().cpu().resolve_conj().resolve_neg().flatten().contiguous().view(torch.uint8).numpy()
            return str(value.dtype), str(value.device), list(value.shape), hashlib.sha256(data).digest(), vars(value)
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif reduced is NotImplemented and isinstance(value, type | FunctionType):
            self.modules.add(value.__module__)
        if reduced is NotImplemented or len(reduced) < 3:
            return reduced
        make, arguments, state, *rest = reduced
        arguments = tuple(each for each in arguments if not (type(each) is str and _RANDOM_CLASS_ID.fullmatch(each)))
        state = tuple({key: each for key, each in part.items() if key not in _INCIDENTAL} for part in state)
        return make, arguments, state, *rest


def _is_plain(tensor: Any, torch: Any) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_meta or tensor.is_nested)


def _own_source(module: str) -> Path | None:
    """The module's file, unless it is Python's, an installed package's or ours."""
    name = getattr(sys.modules.get(module), "__file__", None)
    if not name or module.partition(".")[0] in ("rightvoice", "__main__"):
        return None
    path = Path(name)
    installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return path if path.is_file() and not installed else None
