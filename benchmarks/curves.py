"""Curves and joint outputs: time to calibrate, coverage of the bands, cost of many outputs, gain from pooling.

Run it with ``python benchmarks/curves.py [SECTION...]``. The sections are measured (which needs the data of
docs/data.md), road, outputs, seeds (the same data), pooling and smooth. The peer for many outputs is surmise.
Without arguments it runs the first three, in about a minute and a half.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from timing import clock, timed

from fshm.domain import Simulator, SubSystem, Vector
from fshm.services import calibrate, design, emulate, run_simulator

ROAD = np.linspace(0, 8, 8192)
LOAD = Vector("load", ROAD, axis="time")
TOLERANCES = ("mass", "spring", "bush", "tyre", "stop", "arm", "preload")
POTHOLES = ((0.9, 1.0), (2.3, -0.5), (3.6, 0.35), (5.2, 1.3), (6.7, -0.6))


def share_within(band, truth, level=0.9):
    low, high = band.interval(level)
    return float(np.mean((low.to_numpy() <= truth) & (truth <= high.to_numpy())))


def ringing(start, hertz, decay):
    after = np.maximum(ROAD - start, 0)
    return np.exp(-decay * after) * np.sin(2 * np.pi * hertz * after)


def suspension(damper, friction, mass, spring, bush, tyre, stop, arm, preload):
    """The load on a suspension arm over five potholes. Every argument is a multiple of its nominal value."""
    load = 0.3 * preload + 0.05 * spring * np.sin(1.3 * ROAD)
    for start, depth in POTHOLES:
        hop = tyre * arm * ringing(start, 11 * np.sqrt((3 + tyre) / 4), 7 * damper)
        bounce = 0.5 * spring * ringing(start, 1.4 * np.sqrt(spring / mass), 1.5 * damper + friction)
        shudder = 0.4 * friction * ringing(start + 0.02, 42 * bush**0.2, 25 * bush)
        strike = stop * max(abs(depth) * tyre - 0.7, 0) * np.exp(-np.abs(ROAD - start - 0.06) * 90)
        load = load + depth * (hop + bounce + shudder) + strike
    return load


def road_load(seed):
    """65 runs over 9 inputs, and 7 replicates of a car with a rattle that the simulator lacks."""
    rng = np.random.default_rng(seed)
    simulator = Simulator(
        suspension,
        parameters={"damper": stats.uniform(0.7, 0.6), "friction": stats.uniform(0.5, 1.0)},
        scatter=dict.fromkeys(TOLERANCES, stats.truncnorm(-2, 2, 1, 0.05)),
        outputs=[LOAD],
    )
    runs = run_simulator(simulator, design(simulator, 65, seed=seed))
    car = {
        name: law.rvs(random_state=rng) for name, law in (simulator.parameters | simulator.scatter).items()
    }
    truth = suspension(**car) + 0.03 * np.sin(2.1 * ROAD + rng.uniform(0, 6))
    truth += sum(0.12 * depth * ringing(start + 0.05, 23, 9) for start, depth in POTHOLES)
    drift = pd.DataFrame(rng.standard_normal((len(ROAD), 7))).ewm(halflife=12).mean().to_numpy().T
    tests = truth + 0.12 * drift + 0.015 * rng.standard_normal(drift.shape)
    known = Simulator.from_runs(runs, (), simulator.parameters, [LOAD], simulator.scatter)
    return SubSystem("car", known, pd.DataFrame(tests, columns=LOAD.columns).assign(specimen="car")), truth


def road():
    for seed in range(2):
        part, truth = road_load(seed)
        result, seconds = timed(calibrate, part, seed=0)
        kept = len(result.correction.fields[0].basis.kept)
        covered = share_within(result.band(specimen="car"), truth)
        yield f"Road load {seed}, {kept} coefficients", seconds, f"90% band covers {covered:.1%}"


def measured():
    from fshm.examples import ball_drop, flyer_plate

    for name, part, example in (
        ("Ball drop", ball_drop.ball, ball_drop),
        ("Flyer plate", flyer_plate.plate, flyer_plate),
    ):
        whole, seconds = timed(calibrate, part, seed=0)
        checks, more = timed(example.held_out, whole)
        covered, rmse = (
            np.average(x, weights=checks["readings"]) for x in (checks["coverage"], checks["rmse"] ** 2)
        )
        yield (
            name,
            seconds,
            f"held out, in {more:.0f} s more: RMSE {rmse**0.5:.3g}, 95% intervals cover {covered:.0%}",
        )


def seeds(count=8):
    """The flyer plate as three vectors and as twelve separate numbers: the slowest of several seeds."""
    from fshm.examples.flyer_plate import plate

    names = {column: column.replace("[", " ").rstrip("]") for column in plate.simulator.columns}
    runs, shots = plate.simulator.runs.rename(columns=names), plate.observations.rename(columns=names)
    simulator = Simulator.from_runs(runs, parameters=plate.simulator.parameters, outputs=list(names.values()))
    apart = SubSystem(
        "plate", simulator, shots, noise={names[column]: sd for column, sd in plate.noise.items()}
    )
    for name, part in ("3 vectors", plate), ("12 numbers", apart):
        trials = (timed(calibrate, part, seed=seed) for seed in range(count))
        times, sizes = np.transpose([(seconds, found.diagnostics["ess"].min()) for found, seconds in trials])
        found = f"median {np.median(times):.0f} s; least effective sample size {sizes.min():.0f}"
        yield f"Flyer plate as {name}, slowest of {count} seeds", times.max(), found


def outputs():
    """2000 plain columns: a response that rings down, and one whose resonance sweeps over the grid."""
    import surmise

    rng, grid, names = np.random.default_rng(0), np.linspace(0, 1, 2000), list("abcde")
    columns = [f"y{k}" for k in range(len(grid))]
    responses = {
        "decay": lambda a, b, c, d, e: (
            (1 + a) * np.exp(-(1 + 2 * b) * grid) * np.sin((12 + 4 * c) * grid + d) + e * grid
        ),
        "resonance": lambda a, b, c, d, e: (1 + a) / np.hypot(grid - 0.3 - 0.3 * b, 0.03 + 0.03 * c) + d * e,
    }
    for name, response in responses.items():
        x = np.vstack([stats.qmc.LatinHypercube(5, rng=rng).random(200), rng.random((200, 5))])
        table = pd.DataFrame(np.hstack([x, response(*x.T[:, :, None])]), columns=names + columns)
        runs, new = table[:200], table[200:]
        one = np.median([timed(emulate, runs[[*names, c]], names, [c], seed=0)[1] for c in columns[100::200]])
        emulator, seconds = timed(emulate, runs, names, columns, seed=0)
        prediction, truth = emulator.predict(new), new[columns].to_numpy()
        error = np.sqrt(np.mean((prediction.mean.to_numpy() - truth) ** 2) / truth.var(axis=0).mean())
        found = f"error {error:.2%} of the spread, 95% intervals cover {share_within(prediction, truth, 0.95):.0%}"
        yield f"2000 outputs, {name}", seconds, f"{seconds / one:.0f} single fits; {found}"
        surmise.set_RNG(rng)
        given = {"x": grid[:, None], "theta": x[:200], "f": runs[columns].to_numpy().T}
        peer, seconds = timed(surmise.emulator, **given, method="PCGP")
        misses = peer.predict(grid[:, None], x[200:]).mean().T - truth
        error = np.sqrt(np.mean(misses**2) / truth.var(axis=0).mean())
        yield "The same, surmise PCGP", seconds, f"error {error:.2%} of the spread"


TIME = np.linspace(0, 0.1, 60)
VELOCITY = Vector("velocity", TIME)
BARRIERS = {"frontal": 1.0, "left": 0.9, "right": 0.92, "pole": 0.75}


def crash(speed, stiffness, barrier="frontal"):
    rate = stiffness * pd.Series(barrier).map(BARRIERS).to_numpy()
    return -speed[:, None] * (1 - np.cos(np.minimum(rate[:, None] * TIME, np.pi))) / 1.8


def wiggle(rng):
    """A random smooth curve of unit variance."""
    return np.sqrt(1 / 3) * np.sin(rng.uniform(20, 110, (6, 1)) * TIME + rng.uniform(0, 7, (6, 1))).sum(
        axis=0
    )


def crash_trial(rng, tests, own):
    """The true curves, as a function of a table, and noisy tests of them. ``own`` sizes each barrier's own bias."""
    stiffness, common, apart = rng.uniform(24, 32), wiggle(rng), {name: wiggle(rng) for name in BARRIERS}

    def truth(table):
        speed, barrier = table["speed"].to_numpy(), table["barrier"].to_numpy()
        bias = common + own * np.array([apart[name] for name in barrier])
        return crash(speed, stiffness, barrier) + 0.03 * speed[:, None] * bias

    noise = 0.1 * rng.standard_normal((len(tests), len(TIME))) + [
        0.15 * wiggle(rng) for _ in range(len(tests))
    ]
    return truth, tests.join(pd.DataFrame(truth(tests) + noise, columns=VELOCITY.columns))


def crash_part(tests, **inputs):
    simulator = Simulator(
        crash if inputs else lambda speed, stiffness: crash(speed, stiffness, tests["barrier"].iloc[0]),
        {"speed": (8, 18), **inputs},
        {"stiffness": stats.uniform(20, 16)},
        outputs=[VELOCITY],
        vectorized=True,
    )
    return SubSystem("car", simulator, tests)


def pooling(trials=8):
    """The pole has one test, and each other barrier three."""
    plan = pd.DataFrame(
        {"speed": [9.0, 13, 17] * 3 + [10], "barrier": np.repeat(list(BARRIERS), [3, 3, 3, 1])}
    )
    wanted, errors, start = pd.DataFrame({"speed": [10.0, 13, 16], "barrier": "pole"}), [], clock()
    for seed in range(trials):
        truth, tests = crash_trial(np.random.default_rng(seed), plan, own=0.3)
        parts = crash_part(tests, barrier=list(BARRIERS)), crash_part(tests.tail(1))
        means = (calibrate(part, seed=0).band(wanted).mean.to_numpy() for part in parts)
        errors.append([np.sqrt(np.mean((mean - truth(wanted)) ** 2)) for mean in means])
    (pooled, alone), wins = np.mean(errors, axis=0), sum(a < b for a, b in errors)
    yield (
        "Pooling",
        (clock() - start) / trials,
        f"RMSE {pooled:.3f} against {alone:.3f} alone; lower in {wins} of {trials}",
    )


def smooth(trials=12):
    """Coverage at untested speeds, with plain calibration as the control."""
    plan = pd.DataFrame({"speed": [9.0, 9, 13, 13, 17, 17], "barrier": "frontal"})
    wanted = pd.DataFrame({"speed": [11.0, 15], "barrier": "frontal"})
    for method in ("bcbc", "bayes"):
        covered, start = [], clock()
        for seed in range(trials):
            truth, tests = crash_trial(np.random.default_rng(seed), plan, own=0)
            covered.append(
                share_within(calibrate(crash_part(tests), method, seed=0).band(wanted), truth(wanted))
            )
        yield (
            f"Smooth curves, {method}",
            (clock() - start) / trials,
            f"90% band covers {np.mean(covered):.0%}",
        )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (measured, road, outputs, seeds, pooling, smooth)}
    print("| Case | Seconds | Result |\n|---|---|---|")
    for name in sys.argv[1:] or list(sections)[:3]:
        for case, seconds, result in sections[name]():
            print(f"| {case} | {seconds:.1f} | {result} |", flush=True)
