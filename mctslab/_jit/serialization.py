"""Serialises a user's objects for another process, with the current definition of their code.

A worker must not reuse a definition that it loaded for an earlier run. Preventing that relies on
internals of cloudpickle and Numba, which tests/jit/ checks.
"""

import annotationlib
import dis
import functools
import importlib
import io
import pickle
import sys
import threading
import types
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import numba
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature

from mctslab._jit import compilation
from mctslab.provenance import Origin, get_origin

_PROCESS_TOKEN = uuid.uuid4().hex
_CACHE_WRAPPER = type(functools.cache(len))

_lock = threading.Lock()  # cloudpickle's registry and sys.modules are global
_last_run_id: str | None = None
_modules_before_runs: set[str] = set()


def dumps(value: object, run_id: str) -> bytes:
    """Pickle `value`, with the code that it uses from notebooks and from the user's own modules."""
    pickler = _RunPickler(run_id)
    with _lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        added = [sys.modules[name] for name in pickler.local_modules - registered]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump((_PROCESS_TOKEN, run_id, value))
            while pickler.pending:  # a pickled module may import further local modules
                batch, pickler.pending = pickler.pending, []
                pickler.dump(batch)
            pickler.dump([])
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
    return pickler.get_bytes()


def loads(content: bytes) -> Any:
    """Unpickle `content`, once per process, and make later imports find the sender's modules."""
    global _last_run_id
    sender, run_id, value, definitions = _unpickle(content)
    if sender == _PROCESS_TOKEN:
        return value
    with _lock:
        if _last_run_id is None:
            _modules_before_runs.update(sys.modules)
        elif run_id != _last_run_id:
            unload_local_modules(keep=_modules_before_runs)
        _last_run_id = run_id
        for module in definitions:
            if isinstance(module, types.ModuleType):
                sys.modules[module.__name__] = module
        for cls in definitions:
            if isinstance(cls, type):  # a saved memory finds its named tuples by name
                stub = types.ModuleType(cls.__module__)
                stub.__file__ = "stub.py"  # makes it a local module, which the next run unloads
                setattr(sys.modules.setdefault(cls.__module__, stub), cls.__name__, cls)
    return value


def list_local_modules() -> set[str]:
    """Return the names of the loaded modules whose source is in no installed package."""
    return {
        name
        for name, module in list(sys.modules.items())
        if type(module) is types.ModuleType
        and name == vars(module).get("__name__")
        and name not in ("__main__", "__mp_main__")
        and get_origin(module) is Origin.LOCAL
    }


def unload_local_modules(keep: set[str]) -> None:
    """Unload the other local modules, so that the next import reads their source again."""
    for name in list_local_modules() - keep:
        del sys.modules[name]
    importlib.invalidate_caches()


@functools.lru_cache(maxsize=256)
def _unpickle(content: bytes) -> tuple[str, str, object, list[object]]:
    """Cached, because each load creates new functions, which would be compiled again."""
    unpickler = pickle.Unpickler(io.BytesIO(content))
    sender, run_id, value = unpickler.load()
    definitions = [item for batch in iter(unpickler.load, []) for item in batch]
    for cls in definitions:  # unpickling runs no decorator
        if isinstance(cls, type) and "_is_piece" in vars(cls):
            compilation.piece(cls)
    return sender, run_id, value, definitions


class Pickler(cloudpickle.Pickler):
    """Pickles into memory. An annotation may name what only a type checker imports."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)

    def get_bytes(self) -> bytes:
        return self._file.getvalue()

    def reducer_override(self, value: object) -> Any:
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates annotations
            as_text = annotationlib.Format.STRING
            value.__annotations__ = annotationlib.get_annotations(value, format=as_text)
            return super().reducer_override(value)


def dump_definition(definition: object) -> bytes:
    """Return a pickle of a class or a function: by name if it can be imported, or else by value."""
    pickler = Pickler()
    pickler.dump(definition)
    return pickler.get_bytes()


class _RunPickler(Pickler):
    """Collects in `pending` the named tuples and imported modules that are pickled by value."""

    def __init__(self, run_id: str) -> None:
        super().__init__()
        self.run_id, self.local_modules = run_id, list_local_modules()
        self.pending: list[object] = []

    def reducer_override(self, value: Any) -> object:
        if isinstance(value, _CACHE_WRAPPER | Dispatcher) and not self._is_installed(value):
            return _reduce_wrapper(value)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or len(reduced) == 2:  # by name
            return reduced
        if isinstance(value, types.FunctionType):
            imported = self.local_modules.intersection(_find_imports(value))
            self.pending += [sys.modules[name] for name in imported]
            return reduced
        if issubclass(value, tuple) and hasattr(value, "_fields"):
            self.pending.append(value)
        # Under cloudpickle's own id, a worker would reuse the class of an earlier run, and
        # with it machine code that was compiled before the user's last edit.
        build, (*definition, class_id, extra), *state = reduced
        return build, (*definition, f"{class_id} {self.run_id}", extra), *state

    def _is_installed(self, wrapper: Dispatcher) -> bool:
        module_name = wrapper.__module__
        is_importable = getattr(sys.modules.get(module_name), wrapper.__name__, None) is wrapper
        return is_importable and module_name != "__main__" and module_name not in self.local_modules


def unwrap_function(value: Any) -> Any:
    """Return the function inside a cached or compiled wrapper, or else `value` itself."""
    return value.__wrapped__ if isinstance(value, _CACHE_WRAPPER | Dispatcher) else value


def _reduce_wrapper(wrapper: Dispatcher) -> tuple[object, ...]:
    """Reduce a cached or compiled function, without its cached results or its machine code."""
    if isinstance(wrapper, _CACHE_WRAPPER):
        return _rebuild_cached, (wrapper.__wrapped__, *wrapper.cache_parameters().values())
    signatures = None if wrapper._can_compile else wrapper.nopython_signatures
    return _rebuild_dispatcher, (wrapper.py_func, signatures, wrapper.locals, wrapper.targetoptions)


def _rebuild_cached(function: Callable[..., object], maxsize: int | None, typed: bool) -> object:
    return functools.lru_cache(maxsize, typed)(function)


def _rebuild_dispatcher(
    function: object, signatures: list[Signature] | None, local_types: dict, options: dict
) -> Dispatcher:
    return numba.jit(signatures, locals=local_types, **options)(function)


def _find_imports(function: types.FunctionType) -> Iterator[str]:
    """Yield each module that an import in `function` may refer to, and its parent packages."""
    package, codes = function.__globals__.get("__package__") or "", [function.__code__]
    for code in codes:
        codes += [const for const in code.co_consts if isinstance(const, types.CodeType)]
        for name in (i.argval for i in dis.get_instructions(code) if i.opname == "IMPORT_NAME"):
            for parts in name.split("."), f"{package}.{name}".split("."):  # absolute, or relative
                yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
