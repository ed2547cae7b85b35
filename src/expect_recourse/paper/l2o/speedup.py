"""The unrolled network beside ISTA and FISTA, in iterations and in time at equal error.

The baselines are tuned on the test rows, afresh for every number of iterations, and are stopped at
their best iterate. Both can only flatter them.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import product, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from expect_recourse.l2o.training import nmse_db
from expect_recourse.l2o.unrolled import ProximalGradient, UnrolledNetwork
from expect_recourse.paper.l2o.settings import SpeedupSettings
from expect_recourse.paper.l2o.signals import SignalSource

BASELINES = ("ista", "fista", "fista_continuation")


class SpeedupTables(NamedTuple):
    speedup: pd.DataFrame  # against FISTA without noise; the only table with measured times
    iterations: pd.DataFrame  # what each baseline needs to match each layer; empty if it never did
    convergence: pd.DataFrame  # each method's lowest error within each number of iterations


def run_speedup(settings: SpeedupSettings, seed: int) -> SpeedupTables:
    exact = _Benchmark(settings, SignalSource(settings.signals, seed))
    noisy = _Benchmark(settings, SignalSource(settings.signals, seed, settings.noisy_snr_db))
    curves = {"noiseless": exact.curves(), "noisy": noisy.curves()}
    convergence = pd.DataFrame(
        {"measurements": kind, "method": method, "iterations": count, "nmse_db": error}
        for kind, methods in curves.items()
        for method, curve in methods.items()
        for count, error in enumerate(curve, start=1)
    )
    iterations = pd.DataFrame(
        {"measurements": kind, "layers": layers, "nmse_db": error}
        | {f"{name}_iterations": iterations_to_reach(methods[name], error) for name in BASELINES}
        for kind, methods in curves.items()
        for layers, error in enumerate(methods["unrolled"], start=1)
    ).astype({f"{name}_iterations": "Int64" for name in BASELINES})

    speedup = iterations.query("measurements == 'noiseless'")
    speedup = speedup[["layers", "nmse_db", "fista_iterations"]].assign(
        iteration_ratio=speedup["fista_iterations"] / speedup["layers"],
        time_ratio=exact.time_ratios(speedup["fista_iterations"]),
    )
    return SpeedupTables(speedup, iterations, convergence)


def iterations_to_reach(curve: np.ndarray, error: float) -> int | None:
    reached = np.flatnonzero(curve <= error)
    return int(reached[0]) + 1 if len(reached) else None


class _Benchmark:
    def __init__(self, settings: SpeedupSettings, source: SignalSource) -> None:
        self.settings = settings
        self.d, self.x = source.draw(settings.test_rows)
        self.ista = ProximalGradient(source.matrix, momentum=False)
        self.fista = ProximalGradient(source.matrix, momentum=True)
        self.network = UnrolledNetwork(source.matrix, settings.layers)
        self.untrained_errors = self._network_errors()
        # Every layer is in the loss, so the first k layers are a trained network for each k.
        source.train(
            self.network, lambda d: torch.stack([*self.network.iterates(d)]), settings.training
        )
        self.errors = self._network_errors()

    def curves(self) -> dict[str, np.ndarray]:
        settings = self.settings
        schedules = product(settings.continuation_starts, settings.continuation_decays)
        continuation = _lowest(
            [
                self._run(self.fista, start * decay ** np.arange(settings.fista_iterations))
                for start, decay in schedules
            ]
        )
        return {
            "unrolled": self.errors,
            "unrolled_untrained": self.untrained_errors,
            "ista": self._best_over_lambdas(self.ista, settings.ista_iterations),
            "fista": self._best_over_lambdas(self.fista, settings.fista_iterations),
            "fista_continuation": continuation[
                : iterations_to_reach(continuation, self.errors.min())
            ],
        }

    def time_ratios(self, needed: pd.Series) -> list[float]:
        """FISTA's wall time over the network's, on the whole test batch. Set-up is not timed."""
        longest = int(needed.fillna(0).max())
        weight = self.settings.lambdas.values()[-1]  # an iteration costs the same at any lambda
        fista = self._seconds(lambda: self.fista.iterates(self.d, repeat(weight, longest)))
        network = self._seconds(lambda: self.network.iterates(self.d))
        return [
            math.nan if pd.isna(count) else fista[count - 1] / seconds
            for count, seconds in zip(needed, network, strict=True)
        ]

    @torch.no_grad()
    def _seconds(self, iterates: Callable[[], Iterator[Tensor]]) -> np.ndarray:
        """The time to reach each iterate, from each step's shortest time over the repeats."""
        stamps = [
            [time.perf_counter(), *(time.perf_counter() for _ in iterates())]
            for _ in range(self.settings.timing_repeats)
        ]
        return np.diff(stamps).min(axis=0).cumsum()

    @torch.no_grad()
    def _network_errors(self) -> np.ndarray:
        return np.array([nmse_db(x, self.x).item() for x in self.network.iterates(self.d)])

    def _best_over_lambdas(self, solver: ProximalGradient, limit: int) -> np.ndarray:
        best, misses = np.array([math.inf]), 0
        for weight in self.settings.lambdas.values():
            # A small lambda starts on a long plateau, which must not be taken for its end.
            earliest = iterations_to_reach(best, best[-1] + self.settings.stall_db) or 0
            run = self._run(solver, repeat(weight, limit), earliest)
            merged = _lowest([best, run])
            gained = (_pad(best, len(merged)) - merged).max() > self.settings.stall_db
            best, misses = merged, 0 if gained else misses + 1
            if misses == self.settings.lambda_patience:
                break
            # Once the last layer is matched, only a quicker match is of interest.
            limit = iterations_to_reach(best, self.errors.min()) or limit
        return best[:limit]

    def _run(
        self, solver: ProximalGradient, lambdas: Iterable[float], earliest: int = 0
    ) -> np.ndarray:
        """The lowest error so far at each iteration, until it stalls or matches the last layer."""
        window, lowest = self.settings.stall_iterations, [math.inf]
        first_stall = max(window, earliest)
        for estimate in solver.iterates(self.d, lambdas):
            lowest.append(min(lowest[-1], nmse_db(estimate, self.x).item()))
            gain = lowest[-1 - window] - lowest[-1] if len(lowest) > first_stall else math.inf
            if gain < self.settings.stall_db or lowest[-1] <= self.errors.min():
                break
        return np.array(lowest[1:])


def _lowest(curves: list[np.ndarray]) -> np.ndarray:
    longest = max(map(len, curves))
    return np.min([_pad(curve, longest) for curve in curves], axis=0)


def _pad(curve: np.ndarray, length: int) -> np.ndarray:
    return np.pad(curve, (0, length - len(curve)), mode="edge")
