"""Clocks for the speed benchmarks."""

import statistics
import time


def seconds(function, *arguments, repeats=3):
    """Return the median time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def beside(yardstick, megapixels, function, *arguments, repeats=3):
    """Return the median seconds and speed ratio. Load drifts, so yardstick runs flank each call."""
    marks, times = [seconds(yardstick, repeats=1)], []
    for _ in range(repeats):
        times.append(seconds(function, *arguments, repeats=1))
        marks.append(seconds(yardstick, repeats=1))
    ratios = [megapixels * (marks[i] + marks[i + 1]) / 2 / took for i, took in enumerate(times)]
    return statistics.median(times), statistics.median(ratios)
