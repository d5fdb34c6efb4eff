"""Real measurements, calibrated jointly: an aluminium plate struck by a flyer at three speeds.

Each shot gives four velocities of the plate's free surface, and 1000 hydrocode runs cover 11 parameters (Walters
and others, 2018, by way of SEPIA). The shots are independent given the parameters. The study learns what this
alloy looks like, so as to flag a plate that is unlike it. Run this file for the calibration and its checks.
"""

from typing import cast

import numpy as np
import pandas as pd
from attrs import evolve
from scipy import stats

from fshm.domain import (
    Calibration,
    CurveCalibration,
    DamageState,
    Simulator,
    Structure,
    Study,
    SubSystem,
    Vector,
)
from fshm.examples.data import measured
from fshm.services import calibrate

VELOCITIES = ("V4", "V6", "V8", "V10")
SHOTS = [Vector(shot, VELOCITIES) for shot in ("104S", "105S", "106S")]
METRES_A_SECOND = 1e4  # the runs are in cm/µs


def velocities(prefix: str) -> pd.DataFrame:
    """The four velocities of every shot, side by side. They are every second column from the fourth."""
    tables = {shot: pd.read_csv(measured(f"flyer_plate/{prefix}{shot.name}.csv")) for shot in SHOTS}
    return pd.concat(
        [table.iloc[:, 3::2].set_axis(shot.columns, axis=1) for shot, table in tables.items()], axis=1
    )


settings = pd.read_csv(measured("flyer_plate/Al.trial5.design.txt"), sep=" ")
shots = velocities("features_cdf_obs")

plate = SubSystem(
    "plate",
    Simulator.from_runs(
        settings.join(METRES_A_SECOND * velocities("features_cdf")),
        parameters={str(name): stats.uniform(tried.min(), np.ptp(tried)) for name, tried in settings.items()},
        outputs=SHOTS,
    ),
    observations=shots,
    noise=np.sqrt(0.01 * shots.iloc[0]).to_dict(),  # as in SEPIA's example
)

study = Study(Structure("flyer plate", [plate]), [DamageState("healthy", {})], features=list(shots.columns))


def readings() -> pd.DataFrame:
    """The measured plate, then a made-up one whose first wave is a fifth weaker."""
    weaker = shots.assign(**{shot.columns[0]: 0.8 * shots[shot.columns[0]] for shot in SHOTS})
    return pd.concat([shots, weaker], ignore_index=True)


def held_out(whole: Calibration) -> pd.DataFrame:
    """The last velocity of each shot as predicted from the earlier ones, with the emulator of the ``whole``."""
    hidden = [shot.columns[-1] for shot in SHOTS]
    earlier = evolve(plate, observations=shots.drop(columns=hidden))
    rest = calibrate(earlier, seed=0, forward=whole.forward)
    return cast(CurveCalibration, rest).check(shots[hidden])


if __name__ == "__main__":
    from rich import print

    calibration = calibrate(plate, seed=0)
    print(calibration.summary(), held_out(calibration), sep="\n\n")
