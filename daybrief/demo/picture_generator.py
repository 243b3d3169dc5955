"""Draws abstract lead pictures, so that the demo ships no photographs."""

import io
import math
from collections.abc import Callable
from random import Random

from PIL import Image, ImageDraw

CANVAS_WIDTH, CANVAS_HEIGHT = 2400, 1350  # twice the served size: downsampling anti-aliases the edges
PALETTES = [  # background, accent, then four shades from light to dark
    ["#f1e6d2", "#d9683f", "#a9c1bb", "#6f9c9d", "#3d6f7c", "#1f4356"],
    ["#f3e2cf", "#c8452f", "#e3b583", "#c98659", "#8f533f", "#4d2f33"],
    ["#e9e8d8", "#e0a336", "#b5c49c", "#7fa07e", "#4b7563", "#274742"],
    ["#ece2e0", "#e58a5c", "#bfb0cb", "#8d81ae", "#5a5688", "#2f3157"],
]

type Canvas = ImageDraw.ImageDraw


def _draw_ridges(canvas: Canvas, palette: list[str], rng: Random, wavelength: float, amplitude: float) -> None:
    canvas.circle((CANVAS_WIDTH * rng.uniform(0.25, 0.75), CANVAS_HEIGHT * 0.36), CANVAS_HEIGHT * 0.17, palette[1])
    for index, colour in enumerate(palette[2:]):
        baseline, phase = CANVAS_HEIGHT * (0.5 + 0.13 * index), rng.uniform(0, math.tau)
        outline_points = [
            (
                x,
                baseline
                + amplitude * (math.sin(x / wavelength + phase) + 0.4 * math.sin(x / wavelength / 0.43 + 2 * phase)),
            )
            for x in range(0, CANVAS_WIDTH + 1, 8)
        ]
        canvas.polygon([*outline_points, (CANVAS_WIDTH, CANVAS_HEIGHT), (0, CANVAS_HEIGHT)], colour)


def _draw_orbits(canvas: Canvas, palette: list[str], rng: Random) -> None:
    x, y = CANVAS_WIDTH * rng.uniform(0.35, 0.65), CANVAS_HEIGHT / 2
    canvas.rectangle((0, 0, CANVAS_WIDTH, CANVAS_HEIGHT), palette[5])
    canvas.circle((x, y), 190, palette[1])
    for index, radius in enumerate(range(330, 1500, 170)):
        canvas.circle((x, y), radius, outline=palette[4], width=7)
        angle = rng.uniform(-0.5, 0.5) + index * math.pi
        canvas.circle(
            (x + radius * math.cos(angle), y + radius * math.sin(angle)), rng.uniform(22, 60), palette[index % 2 * 2]
        )


def _draw_rays(canvas: Canvas, palette: list[str], rng: Random) -> None:
    x = CANVAS_WIDTH * rng.uniform(0.3, 0.7)
    for angle in range(183, 360, 12):
        canvas.pieslice(
            (x - CANVAS_WIDTH, CANVAS_HEIGHT - CANVAS_WIDTH, x + CANVAS_WIDTH, CANVAS_HEIGHT + CANVAS_WIDTH),
            angle,
            angle + 6,
            palette[2],
        )
    for radius, colour in zip((700, 570, 440, 310), (*palette[3:], palette[1]), strict=True):
        canvas.circle((x, CANVAS_HEIGHT), radius, colour)


def _draw_blocks(canvas: Canvas, palette: list[str], rng: Random) -> None:
    side_length = CANVAS_HEIGHT // 3
    for x in range(-150, CANVAS_WIDTH, side_length):
        for y in range(0, CANVAS_HEIGHT, side_length):
            background_colour, foreground_colour = rng.sample(palette, 2)
            canvas.rectangle((x, y, x + side_length, y + side_length), background_colour)
            start_angle = rng.randrange(0, 360, 90)
            canvas.pieslice(
                (x, y, x + side_length, y + side_length),
                start_angle,
                start_angle + rng.choice((180, 360)),
                foreground_colour,
            )


MOTIFS: dict[str, Callable[[Canvas, list[str], Random], None]] = {
    "waves": lambda canvas, palette, rng: _draw_ridges(canvas, palette, rng, wavelength=110, amplitude=26),
    "hills": lambda canvas, palette, rng: _draw_ridges(canvas, palette, rng, wavelength=380, amplitude=85),
    "orbits": _draw_orbits,
    "rays": _draw_rays,
    "blocks": _draw_blocks,
}


def draw_demo_picture(motif: str, seed: str) -> bytes:
    """Returns a JPEG of `motif`. The output is deterministic for a given `seed`."""
    rng = Random(seed)
    palette = rng.choice(PALETTES)
    picture = Image.new("RGB", (CANVAS_WIDTH, CANVAS_HEIGHT), palette[0])
    MOTIFS[motif](ImageDraw.Draw(picture), palette, rng)
    jpeg_buffer = io.BytesIO()
    picture.reduce(2).save(jpeg_buffer, "JPEG", quality=90)
    return jpeg_buffer.getvalue()
