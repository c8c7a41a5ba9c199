"""Progress reporting for model inference."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Receives the number of completed rows, and the total number of rows if it is known.
ProgressCallback = Callable[[float, int | None], object]


@contextmanager
def track_progress(progress: bool | ProgressCallback, title: str) -> Iterator[ProgressCallback]:
    """Yield `progress` if it is a callback, or else a callback that updates a progress bar.

    The bar is drawn on standard error, and only in a terminal or a notebook.
    """
    if callable(progress):
        yield progress
    elif progress and _is_interactive():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress_bar:
            task_id = progress_bar.add_task(title, total=None)
            yield lambda completed, total: progress_bar.update(
                task_id, completed=completed, total=total
            )
    else:
        yield lambda completed, total: None


def _is_interactive() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules
