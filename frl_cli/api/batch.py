"""Many files through one model, a few at a time, so that codecs overlap inference."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING

from frl_cli.allocator import keep_freed_memory
from frl_cli.api.one_file import Handling, Report, denoise_file, verdict
from frl_cli.api.plan import Item
from frl_cli.atomic import remove_leftovers

if TYPE_CHECKING:
    from frl_cli.api.denoiser import Denoiser

_MOST_LANES = 4
"""Files in memory at once."""


def run_batch(
    items: Sequence[Item],
    handling: Handling,
    load: Callable[[int], "Denoiser"],
    threads: int | None,
) -> Generator[Report, None, None]:
    """Yield a report for each item: first those that need no work, then the rest in order.

    `load` takes the number of lanes, and runs once, while the first files decode.
    """
    written = [path for item in items for path in item.written]
    remove_leftovers(written)
    todo = []
    for item in items:
        if report := verdict(item, handling):
            yield report
        else:
            todo.append(item)
    if not todo:
        return
    lanes = min(threads or os.process_cpu_count() or 1, _MOST_LANES, len(todo))
    model: Future[Denoiser] = Future()
    keep_freed_memory()  # Threads that started earlier would each keep a heap of their own.
    pool = ThreadPoolExecutor(lanes)
    try:
        futures = (pool.submit(denoise_file, item, handling, model.result) for item in todo)
        waiting = deque(islice(futures, 4 * lanes))
        model.set_result(load(lanes))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(futures, 1))
    except BaseException:
        remove_leftovers(written)
        raise
    finally:
        model.cancel()
        pool.shutdown(wait=False, cancel_futures=True)
