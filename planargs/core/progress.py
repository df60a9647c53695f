"""Progress events. Library code reports here; whoever listens decides what to show."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """`done` of the `total` steps of a task are finished."""

    task: str
    done: int
    total: int


@dataclass(frozen=True)
class Note:
    """One line that the user should read."""

    text: str


Listener = Callable[[Progress | Note], None]
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send every event inside the block to `listener`."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def note(text: str) -> None:
    _emit(Note(text))


def track(task: str, items: Iterable[T], total: int) -> Iterator[T]:
    """Yield `items`, reporting each one as done when the next is asked for."""
    _emit(Progress(task, 0, total))
    for done, item in enumerate(items, start=1):
        yield item
        _emit(Progress(task, done, total))


def _emit(event: Progress | Note) -> None:
    for listener in _listeners.get():
        listener(event)
