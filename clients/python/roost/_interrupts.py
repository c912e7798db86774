"""Lets Ctrl-C end the wait for a call."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interruptibly(call: Callable[[], T], abandon: Callable[[T], object] = lambda _: None) -> T:
    """Make the call on another thread, and give its result to `abandon` if the caller has left by then.

    On the main thread, KeyboardInterrupt would wait for the reply, and then be raised inside the session's
    middleware, where pyarrow drops both it and the reply's headers.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name="roost-call", daemon=True).start()
        return future.result()
    except KeyboardInterrupt:
        future.add_done_callback(lambda done: done.exception() or abandon(done.result()))
        raise
