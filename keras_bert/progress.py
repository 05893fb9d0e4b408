"""Progress on standard error: a bar on a terminal, an occasional line in a log file."""

import contextlib
import logging
import time
from collections.abc import Iterator

import rich.console
import rich.progress

_SECONDS_BETWEEN_LINES = 15

logger = logging.getLogger(__name__)


class Bar:
    def __init__(self, display: rich.progress.Progress, description: str, total: int | None, done: int) -> None:
        self._display, self._description, self._total, self._done = display, description, total, done
        self._task = display.add_task(description, total=total, completed=done, note="")
        self._logged_at = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self._done += count
        self._display.update(self._task, completed=self._done, note=note)
        if self._display.disable and time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LINES:
            self._logged_at = time.monotonic()
            of_total = f"/{self._total:,}" if self._total is not None else ""
            logger.info("%s %s%s %s", self._description, f"{self._done:,}", of_total, note)


@contextlib.contextmanager
def progress(description: str, total: int | None = None, done: int = 0) -> Iterator[Bar]:
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=20),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        rich.progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        yield Bar(display, description, total, done)
