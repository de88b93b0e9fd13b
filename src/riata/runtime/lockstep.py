"""Calls that take turns, so that what they all need is fetched once.

Each has a thread only to keep its place. One runs at a time, with the fit's helper threads.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Semaphore
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Serve = Callable[[list[Any]], list[Any]]


class _Abandoned(BaseException):
    """Unwinds a call after another has failed, or after Ctrl-C."""


class _Member:
    def __init__(self) -> None:
        self._turn, self._paused = Semaphore(0), Semaphore(0)
        self._is_abandoned = False
        self.waits_for: tuple[int, Serve] | None = None
        self.message: Any = None
        """A request, its answer, or in the end the call's result."""

    def run(self, function: Callable[[Any], Any], item: Any) -> None:
        _member.set(self)
        try:
            self._await_turn()
            self.message = function(item)
        finally:
            self._paused.release()

    def ask(self, serve: Serve, request: Any, cost: int) -> Any:
        self.waits_for, self.message = (cost, serve), request
        self._paused.release()
        self._await_turn()
        answer, self.message = self.message, None
        return answer

    def _await_turn(self) -> None:
        self._turn.acquire()
        if self._is_abandoned:
            raise _Abandoned

    def resume(self) -> None:
        """Returns when the call has ended or waits again."""
        self.waits_for = None
        self._turn.release()
        self._paused.acquire()

    def abandon(self) -> None:
        self._is_abandoned = True
        self._turn.release()


_member: ContextVar[_Member | None] = ContextVar("member", default=None)


def together(serve: Callable[[list[Item]], list[Result]], request: Item, cost: int) -> Result:
    """`serve([request])[0]`. In lockstep, one call of `serve` answers all who wait for it.

    The least `cost` is served first, so that as many as possible gather for the greatest.
    """
    member = _member.get()
    return serve([request])[0] if member is None else member.ask(serve, request, cost)


def lockstep_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, sharing what they ask for through `together`."""
    tasks = list(items)
    if len(tasks) < 2:
        return [function(item) for item in tasks]
    ready = members = [_Member() for _ in tasks]
    with ThreadPoolExecutor(len(tasks)) as threads:
        try:
            calls = {
                member: threads.submit(copy_context().run, member.run, function, item)
                for member, item in zip(members, tasks, strict=True)
            }
            while ready:
                for member in ready:
                    member.resume()
                    if member.waits_for is None:
                        calls[member].result()
                ready = _serve_cheapest(members)
        finally:
            for member in members:
                member.abandon()
    return [member.message for member in members]


def _serve_cheapest(members: list[_Member]) -> list[_Member]:
    needs = [member.waits_for for member in members if member.waits_for is not None]
    if not needs:
        return []
    cost, serve = min(needs, key=lambda need: need[0])
    served = [member for member in members if member.waits_for == (cost, serve)]
    for member, answer in zip(served, serve([member.message for member in served]), strict=True):
        member.message = answer
    return served
