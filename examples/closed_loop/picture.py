"""Draws the star at each stage, above the Strehl ratio of every frame."""

from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from telescope import DIAMETER, FRAME_RATE, STAR_FIELD, STAR_WAVELENGTH, Array


def save(
    path: Path, stars: dict[str, Array], pipeline: Array, numpy: Array, events: dict[str, int]
) -> None:
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(3, 2))

    edge = 3600 * np.degrees(STAR_FIELD * STAR_WAVELENGTH / DIAMETER)
    panels = top.subplots(1, len(stars), sharey=True)
    for panel, (title, star) in zip(panels, stars.items(), strict=True):
        image = panel.imshow(
            star.clip(1e-4),
            norm=LogNorm(1e-4, 1),
            cmap="inferno",
            origin="lower",
            extent=(-edge, edge, -edge, edge),
        )
        panel.set(title=title, xticks=(-1, 0, 1), yticks=(-1, 0, 1), xlabel="arcseconds")
    top.colorbar(image, ax=panels, label="Brightness (perfect star = 1)", shrink=0.9)

    plot = bottom.subplots()
    plot.plot(pipeline, color="tab:orange", linewidth=3, label="GStreamer pipeline")
    plot.plot(numpy, color="black", linewidth=0.8, label="same loop in NumPy")
    for frame in events.values():
        plot.axvline(frame, color="gray", linestyle=":")
    plot.secondary_xaxis("top").set_xticks(list(events.values()), list(events))
    plot.set(xlim=(0, len(pipeline)), ylim=(0, 1))
    plot.set(xlabel=f"Frame, at {FRAME_RATE} Hz", ylabel="Strehl ratio")
    plot.legend(loc="upper left", frameon=False)

    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
