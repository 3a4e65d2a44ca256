"""How long a run will take, from the time that its first tasks took."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

from labshift.engine.compiling import CLOCK

LONG_RUN = 30
"""The seconds from which a run says how long it will take."""

_SECONDS_TO_JUDGE = 1
_WORTH_CORRECTING = 1.5
_VALUES_AS_COSTLY_AS_A_CALL = 20_000


def cost_of_fit(values: int) -> float:
    """A rough weight for a fit to so many values, beside fits of other sizes."""
    return 1 + values / _VALUES_AS_COSTLY_AS_A_CALL


@dataclass
class _Work:
    """Costs that are done and still to come, with the seconds that the first took on one core."""

    left: float = 0.0
    done: float = 0.0
    seconds: float = 0.0

    def add(self, cost: float, seconds: float) -> None:
        self.left -= cost
        self.done += cost
        self.seconds += seconds

    def seconds_for(self, cost: float) -> float:
        return max(cost, 0) * self.seconds / self.done


class Pace:
    """Tells the seconds that a long run has left: early, and again if that proves far out.

    A stage is one parallel map. Later stages count if the command has said what to `expect`.
    """

    def __init__(
        self, tell: Callable[[float], None] | None = None, clock: Callable[[], float] = monotonic
    ) -> None:
        self._tell, self._clock, self._began = tell, clock, clock()
        self._run, self._stage, self._tasks = _Work(), _Work(), 0
        self._told: float | None = None

    def expect(self, cost: float) -> None:
        """The cost of all the tasks that are still to come."""
        self._run = _Work(cost)

    def begin(self, costs: Sequence[float]) -> None:
        self._stage, self._tasks = _Work(sum(costs)), len(costs)

    def finished(self, cost: float, seconds: float, cores: int) -> None:
        """One task of the stage is done."""
        run, stage = self._run, self._stage
        run.add(cost, seconds)
        stage.add(cost, seconds)
        if self._tell is None or run.seconds < _SECONDS_TO_JUDGE:
            return
        left = (stage if stage.seconds >= _SECONDS_TO_JUDGE else run).seconds_for(stage.left)
        left += run.seconds_for(run.left - stage.left)
        left /= min(cores, self._tasks) if self._tasks > 1 else cores
        whole = self._clock() - self._began + left
        if self._is_news(whole, left):
            self._told = whole
            self._tell(left)

    def _is_news(self, whole: float, left: float) -> bool:
        if self._told is None:
            return whole > LONG_RUN and left > LONG_RUN / 6
        shorter, longer = sorted([whole, self._told])
        return left > LONG_RUN / 2 and longer > max(_WORTH_CORRECTING * shorter, shorter + LONG_RUN)


def with_seconds(work: Callable[[Any], Any], task: Any) -> tuple[Any, float]:
    """The task's answer, and the seconds that it would take again."""
    began = monotonic() - CLOCK.seconds
    return work(task), monotonic() - CLOCK.seconds - began
