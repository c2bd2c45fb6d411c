"""How many steps to take between looks at the clock, and on how many threads."""

STRETCH_SECONDS = 0.25
_RETRY_EVERY = 16  # stretches


class Pace:
    """Spare threads are used only while they help: on a busy machine they wait for each other."""

    def __init__(self) -> None:
        self.stretch, self._taken = 1, 0
        self._rates: dict[int, float] = {}  # steps a second, by threads

    def threads(self, allowed: int) -> int:
        choices = [allowed, 1] if allowed > 1 else [1]
        if untried := [count for count in choices if count not in self._rates]:
            return untried[0]
        pick = min if self._taken % _RETRY_EVERY == _RETRY_EVERY - 1 else max
        return pick(choices, key=self._rates.__getitem__)

    def note(self, steps: int, threads: int, seconds: float) -> None:
        rate = steps / max(seconds, 1e-6)
        if self._taken:  # the first step also sets things up
            self._rates[threads] = rate
        self._taken += 1
        self.stretch = max(1, min(int(rate * STRETCH_SECONDS), 8 * self.stretch))
