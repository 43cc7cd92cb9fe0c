"""Closes an adaptive-optics loop on a simulated telescope. Run it with tools/closed-loop."""

import argparse
import sys
from pathlib import Path

import numpy as np
import picture
from calibration import Calibration, calibrate
from controller import GAIN, LEAK, PIPELINE, STROKE, Controller, PipelineError
from telescope import ACTUATORS, Array, Telescope

FEW_MODES, ALL_MODES = 20, 150
CLOSE_AT, SWAP_AT, FRAMES = 200, 400, 600
SETTLING = 30  # frames left out of an exposure after each change
OPEN_BELOW, CLOSED_ABOVE, TOLERANCE = 0.2, 0.7, 0.01  # Strehl ratios


def run_pipeline(telescope: Telescope, calibration: Calibration) -> tuple[Array, int]:
    """Gives the star's image in each frame, and the first frame that used the second matrix."""
    controller = Controller(calibration, calibration.control_matrix(FEW_MODES))
    command: Array = np.zeros((ACTUATORS, ACTUATORS))
    stars = []
    try:
        for number in range(FRAMES):
            if number == CLOSE_AT:
                controller.close_loop()
            if number == SWAP_AT:
                controller.set_matrix(calibration.control_matrix(ALL_MODES))
            frame, star = telescope.observe(command)
            command = controller.step(number, frame)
            stars.append(star)
        print(f"Back end: {controller.backend()}")
    except PipelineError as error:
        sys.exit(f"FAILED: {error}")
    finally:
        controller.stop()
    if controller.first_swapped_frame is None:
        sys.exit("FAILED: the matrix was never swapped")
    return np.array(stars), controller.first_swapped_frame


def run_numpy(telescope: Telescope, calibration: Calibration, swapped_at: int) -> Array:
    """The same loop without GStreamer, in double precision."""
    first, second = calibration.control_matrix(FEW_MODES), calibration.control_matrix(ALL_MODES)
    command: Array = np.zeros((ACTUATORS, ACTUATORS))
    modes: Array = np.zeros(ALL_MODES)
    stars = []
    for number in range(FRAMES):
        frame, star = telescope.observe(command)
        light = (frame - calibration.dark) * calibration.mask
        signal = light / light.sum() - calibration.reference
        error = np.tensordot(first if number < swapped_at else second, signal, 2)
        if number >= CLOSE_AT:
            modes = (1 - LEAK) * modes - GAIN * error
        command = np.tensordot(modes, calibration.shapes, 1).clip(-STROKE, STROKE)
        stars.append(star)
    return np.array(stars)


def strehl(star: Array) -> Array:
    """Of an image, or of each in a stack: the brightness where a perfect star peaks."""
    return star[..., star.shape[-2] // 2, star.shape[-1] // 2]


def judge(before: float, after: float, difference: float) -> bool:
    checks = {
        f"with the loop open, {before:.3f} is under {OPEN_BELOW}": before < OPEN_BELOW,
        f"after the swap, {after:.3f} is over {CLOSED_ABOVE}": after > CLOSED_ABOVE,
        f"in every frame, NumPy is within {TOLERANCE} (at most {difference:.1e} away)": (
            difference < TOLERANCE
        ),
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/closed-loop", description=__doc__)
    parser.add_argument("--picture", type=Path, default="closed-loop.png", help="the file to draw")
    parser.add_argument("--seed", type=int, default=1, help="of the turbulence and the noise")
    options = parser.parse_args()
    if options.seed < 0:
        parser.error("--seed must be 0 or more")
    if options.picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        parser.error("--picture must end in .png, .svg or .pdf")

    print(f"Calibrating {ALL_MODES} modes")
    calibration = calibrate(Telescope(options.seed), ALL_MODES)
    print(f"Running {FRAMES} frames through{PIPELINE}", end="")
    stars, swapped_at = run_pipeline(Telescope(options.seed), calibration)
    print(f"The new matrix was set before frame {SWAP_AT}, and first used for frame {swapped_at}")
    print("Running the same loop in NumPy")
    expected = run_numpy(Telescope(options.seed), calibration, swapped_at)

    stages = {
        "Loop open": slice(0, CLOSE_AT),
        f"Closed on {FEW_MODES} modes": slice(CLOSE_AT + SETTLING, swapped_at),
        f"Swapped to {ALL_MODES} modes": slice(swapped_at + SETTLING, FRAMES),
    }
    exposures = {name: stars[frames].mean(axis=0) for name, frames in stages.items()}
    ratios = {name: float(strehl(image)) for name, image in exposures.items()}
    print(f"\n{'Strehl ratio':22}{'pipeline':>10}{'NumPy':>10}")
    for name, frames in stages.items():
        print(f"{name:22}{ratios[name]:10.4f}{strehl(expected[frames]).mean():10.4f}")

    titled = {f"{name}\nStrehl ratio {ratios[name]:.2f}": exposures[name] for name in stages}
    events = {"loop closed": CLOSE_AT, "matrix swapped": swapped_at}
    try:
        picture.save(options.picture, titled, strehl(stars), strehl(expected), events)
    except OSError as error:
        sys.exit(f"Cannot write {options.picture}: {error.strerror}; choose another --picture")
    print(f"\nPicture: {options.picture}")
    before, _, after = ratios.values()
    if not judge(before, after, float(np.abs(strehl(stars) - strehl(expected)).max())):
        sys.exit(1)


if __name__ == "__main__":
    main()
