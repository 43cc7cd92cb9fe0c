"""The simulated hardware: turbulence, a deformable mirror, a pyramid sensor and a star camera."""

from typing import Any

import hcipy
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FRAME_RATE = 1000  # Hz
DIAMETER = 4.0  # m
FRIED_PARAMETER = 0.13  # m, at 500 nm
OUTER_SCALE = 25.0  # m
WIND = 10.0  # m/s
SENSOR_WAVELENGTH = 1250e-9  # m
STAR_WAVELENGTH = 1650e-9  # m
STAR_FIELD = 12  # λ/D from the centre of the star's image to its edge
ACTUATORS = 17  # across the mirror
PUPIL_POINTS = 48  # across the simulated wavefront
SENSOR_PIXELS = 60  # across the frame, which holds 2×2 images of the pupil
SEPARATION = 1.25  # between those images, in their diameters
BINNING = 2  # simulated points across a pixel
PHOTONS = 5e5  # per frame
DARK_LEVEL = 100.0  # counts
READ_NOISE = 1.0  # counts


class Telescope:
    """Two with the same seed see the same turbulence and noise. Commands are in µm of surface."""

    def __init__(self, seed: int) -> None:
        self.grid = hcipy.make_pupil_grid(PUPIL_POINTS, DIAMETER)
        self.aperture = hcipy.evaluate_supersampled(
            hcipy.make_circular_aperture(DIAMETER), self.grid, 4
        )
        strength = hcipy.Cn_squared_from_fried_parameter(FRIED_PARAMETER, 500e-9)
        self._air = hcipy.InfiniteAtmosphericLayer(
            self.grid, strength, OUTER_SCALE, WIND, seed=seed
        )
        self._noise = np.random.default_rng([seed, 1])
        self._frames = 0

        pitch = DIAMETER / (ACTUATORS - 1)
        influence = hcipy.make_gaussian_influence_functions(self.grid, ACTUATORS, pitch)
        self.mirror = hcipy.DeformableMirror(influence)

        sensor_grid = hcipy.make_pupil_grid(BINNING * SENSOR_PIXELS, 2 * SEPARATION * DIAMETER)
        self._pyramid = hcipy.PyramidWavefrontSensorOptics(
            self.grid, sensor_grid, SEPARATION * DIAMETER, wavelength_0=SENSOR_WAVELENGTH, q=4
        )
        star_grid = hcipy.make_focal_grid(4, STAR_FIELD, STAR_WAVELENGTH / DIAMETER)
        self._lens = hcipy.FraunhoferPropagator(self.grid, star_grid)
        self._perfect_peak = self._lens(self._starlight(STAR_WAVELENGTH)).power.max()

    def lamp_frame(self, command: Array) -> Array:
        """What the sensor sees of a calibration lamp: no turbulence and no noise."""
        self.mirror.actuators = 1e-6 * command.ravel()
        return self._sense(self._starlight(SENSOR_WAVELENGTH)) + DARK_LEVEL

    def observe(self, command: Array) -> tuple[Array, Array]:
        """Moves the mirror and exposes one frame. Gives the sensor's counts and the star's image,
        in which a perfect star peaks at 1."""
        self.mirror.actuators = 1e-6 * command.ravel()
        self._air.evolve_until(self._frames / FRAME_RATE)
        self._frames += 1

        photons = self._sense(self._air(self._starlight(SENSOR_WAVELENGTH)))
        # Gaussian, since a Poisson draw uses up more or fewer random numbers with the brightness.
        noise = np.sqrt(photons + READ_NOISE**2) * self._noise.standard_normal(photons.shape)
        frame = np.rint(photons + noise + DARK_LEVEL).clip(0, 65535).astype(np.uint16)

        star = self._lens(self.mirror(self._air(self._starlight(STAR_WAVELENGTH))))
        return frame, np.asarray(star.power.shaped / self._perfect_peak)

    def _starlight(self, wavelength: float) -> hcipy.Wavefront:
        light = hcipy.Wavefront(self.aperture, wavelength)
        light.total_power = PHOTONS
        return light

    def _sense(self, light: hcipy.Wavefront) -> Array:
        fine = self._pyramid(self.mirror(light)).power
        return np.asarray(hcipy.subsample_field(fine, BINNING, statistic="sum").shaped)
