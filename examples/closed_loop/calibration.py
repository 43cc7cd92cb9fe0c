"""Measures, on the telescope's lamp, the arrays that the loop needs."""

from dataclasses import dataclass

import hcipy
import numpy as np
from telescope import ACTUATORS, DARK_LEVEL, SENSOR_PIXELS, SEPARATION, Array, Telescope

POKE = 0.005  # µm rms, small enough for the pyramid to answer linearly


@dataclass(frozen=True)
class Calibration:
    dark: Array  # a frame without light
    mask: Array  # 1 in the four images of the pupil
    reference: Array  # the normalised frame of a flat wavefront
    shapes: Array  # modes × actuators × actuators: each mode as a command
    responses: Array  # modes × pixels × pixels: what each mode does to the normalised frame

    def control_matrix(self, modes: int) -> Array:
        """Maps a frame to the first `modes` modes. The others get rows of zeros, since a matrix
        that is swapped in must have the shape of the one it replaces."""
        responses = self.responses.reshape(len(self.responses), -1)
        matrix = np.linalg.pinv(responses).T
        matrix[modes:] = 0
        return matrix.reshape(self.responses.shape).astype(np.float32)


def mode_shapes(telescope: Telescope, modes: int) -> Array:
    """Karhunen-Loève modes of 1 µm rms: the mirror's shapes that hold the most turbulence."""
    inside = np.asarray(telescope.aperture > 0.5)
    influence = telescope.mirror.influence_functions.transformation_matrix.toarray()[inside]
    influence -= influence.mean(axis=0)  # No sensor sees piston.
    surfaces, sizes, commands = np.linalg.svd(influence, full_matrices=False)
    cheap = sizes > 0.05 * sizes[0]  # The others would take too much stroke.
    surfaces, commands = surfaces[:, cheap], commands[cheap] / sizes[cheap, None]

    points = telescope.grid.points[inside]
    kolmogorov = np.linalg.norm(points[:, None] - points, axis=-1) ** (5 / 3)
    _, mixes = np.linalg.eigh(surfaces.T @ kolmogorov @ surfaces)
    shapes = mixes[:, :modes].T @ commands * np.sqrt(len(points))
    return np.asarray(shapes.reshape(modes, ACTUATORS, ACTUATORS))


def calibrate(telescope: Telescope, modes: int) -> Calibration:
    dark = np.full((SENSOR_PIXELS, SENSOR_PIXELS), DARK_LEVEL)
    pupil = hcipy.make_circular_aperture(1)(hcipy.make_pupil_grid(SENSOR_PIXELS // 2, SEPARATION))
    mask = np.tile(np.asarray(pupil.shaped), (2, 2))

    def measure(command: Array) -> Array:
        light = (telescope.lamp_frame(command) - dark) * mask
        return np.asarray(light / light.sum())

    shapes = mode_shapes(telescope, modes)
    responses = [(measure(POKE * s) - measure(-POKE * s)) / (2 * POKE) for s in shapes]
    return Calibration(dark, mask, measure(np.zeros_like(shapes[0])), shapes, np.array(responses))
