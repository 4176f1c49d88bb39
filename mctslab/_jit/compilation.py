"""Runs one source compiled or interpreted, and caches the machine code on disk.

Numba's own cache ignores edits to a callee in another file, never hits for closures, and writes
beside the source. This cache is keyed by the content of every source file that the caller lists.
"""

import contextlib
import contextvars
import functools
import hashlib
import inspect
import os
import signal
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import llvmlite
import numba
import numpy as np
import platformdirs
from numba import types
from numba.core import event, serialize
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import Compiler, CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import Signature, infer_getattr, make_overload_method_template
from numba.extending import models, overload, register_jitable, register_model, typeof_impl

from mctslab.files import expand_path, write_atomic
from mctslab.provenance import PACKAGE


class _InheritingCompiler(Compiler):
    """Enables bounds checks in a function whose caller has them, as a user's code does."""

    def __init__(self, *arguments: Any) -> None:
        *_, flags, _ = arguments
        if (caller := ConfigStack.top_or_none()) and caller.boundscheck:
            flags.boundscheck = True
        super().__init__(*arguments)


# Hot code allocates nothing, so it needs no reference counting, which costs more than a game step.
OPTIONS = {"_nrt": False, "error_model": "numpy", "pipeline_class": _InheritingCompiler}

_PROCESS_TOKEN = uuid.uuid4().bytes
_modified_at_import = {file: file.stat().st_mtime_ns for file in PACKAGE.rglob("*.py")}
_registered_pieces: set[type] = set()
_is_interpreting = contextvars.ContextVar("interpreting", default=False)


def is_enabled() -> bool:
    """Return whether searches and compiled games run as machine code."""
    return not (numba.config.DISABLE_JIT or _is_interpreting.get())


@contextlib.contextmanager
def interpreted() -> Iterator[None]:
    """Run searches and compiled games in the Python interpreter, within a ``with`` block.

    This is slower and gives the same results. Breakpoints and `print` work in a piece.

    Yields
    ------
    None
        Compilation is enabled again when the block ends.

    Examples
    --------
    >>> with ml.interpreted():
    ...     episode = ml.play("shooter", ml.UCT(simulations=2, horizon=20), max_frames=10)
    >>> episode.steps
    2
    """
    token = _is_interpreting.set(True)
    try:
        yield
    finally:
        _is_interpreting.reset(token)


def jitable[Function: Callable[..., object]](function: Function) -> Function:
    """Return `function` unchanged, and register it so that compiled code can call it too."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


class _PieceType(types.NamedTuple):
    def __bool__(self) -> bool:
        return True  # Numba drops `self` from a call if its type is falsy, as an empty tuple's is


register_model(_PieceType)(models.TupleModel)


def piece[Class: type](step_class: Class) -> Class:
    """Mark a `NamedTuple` class as a search step that Numba can compile.

    The search loop is compiled if all four of its steps are pieces. A piece's methods may use the
    subset of Python that Numba supports, and must not allocate. See docs/planners.md.

    Parameters
    ----------
    step_class : type
        A `NamedTuple` class. Compiled code can call its public methods.

    Returns
    -------
    type
        `step_class` itself.

    Raises
    ------
    TypeError
        If `step_class` is not a `NamedTuple` class.

    Examples
    --------
    >>> from typing import NamedTuple
    >>> @ml.piece
    ... class ConstantEstimate(NamedTuple):
    ...     value: float
    ...
    ...     def roll_out(self, tree, node, game, rng):
    ...         return self.value
    >>> ml.CA(8, rollout=ConstantEstimate(0.0))
    CA(k=8, rollout=ConstantEstimate(value=0.0))
    """
    if not (issubclass(step_class, tuple) and hasattr(step_class, "_fields")):
        raise TypeError(f"@piece needs a NamedTuple class, and {step_class.__name__} is not one")
    step_class._is_piece = True  # type: ignore[attr-defined]
    _register_piece(step_class)
    return step_class


def is_piece(value: object) -> bool:
    """Return whether `value` is an instance of a `@piece` class, and register it if necessary."""
    if not isinstance(value, tuple) or "_is_piece" not in vars(type(value)):
        return False
    if type(value) not in _registered_pieces:  # unpickling in a worker runs no decorator
        _register_piece(type(value))
        for field in value:
            is_piece(field)
    return True


def _register_piece(cls: type) -> None:
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            jitable(member)
            _register_method(name)
    typeof_impl.register(cls)(lambda value, _: _PieceType([numba.typeof(v) for v in value], cls))
    _registered_pieces.add(cls)


@functools.cache
def _register_method(name: str) -> None:
    """Overload as Numba's `overload_method` does, but only for pieces that define `name`."""

    def call(self, *args):  # type: ignore[no-untyped-def]  # Numba compares the annotations
        method = getattr(self.instance_class, name)
        return lambda self, *args: method(self, *args)

    options = {"jit_options": {"forceinline": True, **OPTIONS}}
    template = make_overload_method_template(_PieceType, name, call, inline="never", **options)
    resolve = template._resolve

    def resolve_method(self: object, piece_type: _PieceType, attribute: str) -> object:
        is_method = inspect.isfunction(getattr(piece_type.instance_class, attribute, None))
        return resolve(self, piece_type, attribute) if is_method else None

    template._resolve = resolve_method
    infer_getattr(template)
    overload(call, **options)(call)


def get_cache_directory() -> Path:
    return expand_path(os.environ.get("MCTSLAB_CACHE") or platformdirs.user_cache_dir("mctslab"))


def get_target_cpu() -> tuple[str, str, str]:
    """Return Numba's compilation target: the LLVM triple, the CPU's name and its features."""
    return cpu_target.target_context.codegen().magic_tuple()


def compute_fingerprint(*parts: Path | bytes | str) -> str:
    """Hash `parts`, the toolchain and the target. A directory contributes its .py files."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    digest = hashlib.sha256(repr((versions, get_target_cpu(), numba.config.BOUNDSCHECK)).encode())
    for part in (Path(__file__).parent, *parts):
        if isinstance(part, Path):
            files = sorted(part.rglob("*.py")) if part.is_dir() else [part]
            part = b"".join(map(_read_source, files))
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:32]


def _read_source(file: Path) -> bytes:
    # After an edit, this process may still run the old code, which must not get the new key.
    is_edited = file in _modified_at_import and file.stat().st_mtime_ns != _modified_at_import[file]
    return _PROCESS_TOKEN if is_edited else file.read_bytes()


def load_cache_entry(key: str) -> bytes | None:
    """Return the cache entry `key`, or None if it is missing, corrupt or writable by others."""
    directory = get_cache_directory()
    try:
        with (directory / key).open("rb") as file:
            if not (_is_private(directory.stat()) and _is_private(os.fstat(file.fileno()))):
                return None
            checksum, data = file.read(32), file.read()
    except OSError:
        return None
    return data if hashlib.sha256(data).digest() == checksum else None


def save_cache_entry(key: str, data: bytes) -> None:
    """Store `data` atomically. If the cache is not writable, the next process compiles again."""
    directory = get_cache_directory()
    with contextlib.suppress(OSError):
        directory.mkdir(0o700, parents=True, exist_ok=True)
        if not os.environ.get("MCTSLAB_CACHE"):  # only mctslab uses the default directory
            directory.chmod(0o700)
        if not _is_private(directory.stat()):
            message = f"other users can write to the cache directory {directory}, so it is not used"
            warnings.warn(message, stacklevel=1)
            return
        write_atomic(directory / key, hashlib.sha256(data).digest() + data, mode=0o644)


def _is_private(status: os.stat_result) -> bool:
    """Return whether only this user and root can write: an entry is code. Windows has no modes."""
    return os.name == "nt" or (status.st_uid in (os.getuid(), 0) and not status.st_mode & 0o022)


class _KeyedCache(NullCache):
    def __init__(self, name: str, key: str) -> None:
        self.name, self.key = name, key

    def _get_entry_name(self, signature: Signature) -> str:
        return f"{self.name}-{compute_fingerprint(self.key, str(signature))}"

    def load_overload(self, sig: Signature, target_context: BaseContext) -> object:
        target_context.refresh()
        data = load_cache_entry(self._get_entry_name(sig))
        return data and CompileResult._rebuild(target_context, *serialize.pickle.loads(data))

    def save_overload(self, sig: Signature, cres: CompileResult) -> None:
        if not cres.library.has_dynamic_globals:  # addresses that are valid only in this process
            save_cache_entry(self._get_entry_name(sig), serialize.dumps(cres._reduce()))


class _DeferredInterrupts(event.Listener):
    """Defers SIGINT until Numba starts its next compiler pass, or finishes.

    A KeyboardInterrupt that is raised in an LLVM callback or in a `__del__` is ignored by Python.
    """

    def __init__(self) -> None:
        self.is_pending = False

    def on_start(self, _: object = None) -> None:
        if self.is_pending and threading.current_thread() is threading.main_thread():
            self.is_pending = False
            raise KeyboardInterrupt

    def on_end(self, _: object) -> None:
        pass

    @classmethod
    @contextlib.contextmanager
    def install(cls) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield  # no KeyboardInterrupt is raised here, or an outer compile defers it already
            return
        deferred = cls()
        signal.signal(signal.SIGINT, lambda *_: setattr(deferred, "is_pending", True))
        try:
            with event.install_listener("numba:run_pass", deferred):
                yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            deferred.on_start()


def compile_function(
    function: Callable[..., object], key: str | None = None, **options: object
) -> Dispatcher:
    """Compile `function` on first use, without the GIL, and cache it on disk if it has a `key`.

    The key must change whenever the function or a callee does: see `compute_fingerprint`.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS | options)(function)
    if numba.config.DISABLE_JIT:
        return dispatcher
    dispatcher.compile = _DeferredInterrupts.install()(dispatcher.compile)
    if key is not None:
        dispatcher._cache = _KeyedCache(function.__name__, key)
    return dispatcher


def compile_and_inline[Function: Callable[..., object]](function: Function, key: str) -> Function:
    """Wrap code that cannot be interpreted. Python calls it compiled; compiled code inlines it."""
    dispatcher = compile_function(function, key)

    def call(*arguments: object) -> object:
        return dispatcher(*arguments)

    overload(call, jit_options={"forceinline": True, **OPTIONS}, strict=False)(lambda *_: function)
    return cast(Function, call)


@contextlib.contextmanager
def shorten_errors(subject: str, advice: str) -> Iterator[None]:
    """Reduce Numba's nested compilation errors to the innermost cause and its source line."""
    try:
        yield
    except KeyError as error:  # Numba raises it for an unknown field of a record
        raise TypeError(f"Numba cannot compile {subject}: there is no field {error}") from error
    except TypingError as error:
        innermost = str(error).rpartition("(step: nopython frontend)")[2].partition("During:")[0]
        lines = [line.strip()[:120] for line in innermost.splitlines() if line.strip(" ^")]
        cause = "\n".join(lines[:6])
        raise TypeError(f"Numba cannot compile {subject}:\n{cause}\n{advice}.") from None


def get_address(dispatcher: Dispatcher, signature: Signature) -> int:
    """Return the address of the machine code for `signature`, in Numba's calling convention.

    The address is valid for as long as the dispatcher lives.
    """
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
