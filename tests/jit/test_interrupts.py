import ctypes
import signal

import pytest
from numba.extending import overload

from mctslab._jit import compilation

pytestmark = pytest.mark.skipif(not compilation.is_enabled(), reason="nothing is compiled")


def raise_sigint():
    signal.raise_signal(signal.SIGINT)


class InterruptingFinalizer:
    def __del__(self):
        raise_sigint()


@pytest.mark.parametrize(
    "trigger", [raise_sigint, InterruptingFinalizer, ctypes.CFUNCTYPE(None)(raise_sigint)]
)
def test_sigint_during_compilation_is_raised_and_a_retry_succeeds(trigger, request):
    # A background job ignores SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    pending = [trigger]

    def get_seven(): ...

    @overload(get_seven)
    def _():
        while pending:
            pending.pop()()
        return lambda: 7

    function = compilation.compile_function(lambda: get_seven())
    with pytest.raises(KeyboardInterrupt):
        function()
    assert not function.signatures  # compilation was aborted
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert function() == 7
