"""Where the work on training sets runs: on threads, in worker processes, or on a cluster.

A task is a function of one training set and some plain data, so its result is the same in each.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from featcut.memory import NoRoomError, Room
from featcut.resources import Resources

# Gives the place of each task with work(sets, task), in any order.
type Backend = Callable[[Callable[[Any, Any], Any], Any, list[Any]], Iterator[tuple[int, Any]]]


@dataclass(frozen=True)
class Executor[Set]:
    sets: Sequence[Set]  # a worker gets them once, and a task names one by its place
    backend: Backend
    resources: Resources

    def each[Result](
        self, label: str, work: Callable[..., Result], *arguments: Mapping[Set, Any]
    ) -> dict[Set, Result]:
        """`work(set, *its arguments)`, for each set that the first of the `arguments` has."""
        tasks = [(self.sets.index(s), *(each[s] for each in arguments)) for s in arguments[0]]
        results = {}
        for place, result in self.backend(partial(_on_its_set, work), self.sets, tasks):
            results[place] = result
            self.resources.progress(label, len(results) / len(tasks))
        return {own: results[place] for place, own in enumerate(arguments[0])}


def _on_its_set(work: Callable[..., Any], sets: Sequence[Any], task: tuple[Any, ...]) -> Any:
    return work(sets[task[0]], *task[1:])


def on_threads(resources: Resources, held: int = 0) -> Backend:
    """So much of the memory is `held`. A task too large for its share of the rest runs alone."""

    def run(work: Callable[[Any, Any], Any], sets: Any, tasks: list[Any]) -> Iterator[Any]:
        def beside_others(task: Any) -> Any:
            room = Room(resources.memory, held, min(resources.threads, len(tasks)))
            with room.binding(), suppress(NoRoomError):
                return work(sets, task)
            return NoRoomError

        too_large = []
        for place, result in enumerate(resources.map(beside_others, tasks)):
            if result is NoRoomError:
                too_large.append(place)
            else:
                yield place, result
        for place in too_large:
            with Room(resources.memory, held).binding():
                result = work(sets, tasks[place])
            yield place, result

    return run
