"""Photographing one vehicle with one camera."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from vehreid.data.synthetic.cameras import Camera
from vehreid.data.synthetic.ground import TO_PIXELS
from vehreid.data.synthetic.mesh import BACKGROUND, Floats, Mesh
from vehreid.data.synthetic.traffic import Sighting

SUPERSAMPLING = 2
MARGIN = (0.01, 0.08)  # on each side of the crop, as a share of the vehicle's extent
GLINT = 40  # the brightest reflection of the sun, in 8-bit levels
HULL_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False) + 0.1
HULL_DIRECTIONS = np.column_stack([np.cos(HULL_ANGLES), np.sin(HULL_ANGLES)])


class Photo(NamedTuple):
    image: Image.Image
    mask: Image.Image
    azimuth: float  # of the camera, in degrees: 0 is ahead of the vehicle and 90 on its left


def photograph(
    mesh: Mesh, camera: Camera, sighting: Sighting, image_size: int, rng: np.random.Generator
) -> Photo:
    # Work in the vehicle's own frame: there is one camera to move, and hundreds of points.
    cos, sin = np.cos(sighting.heading), np.sin(sighting.heading)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    eye = (camera.position - np.append(sighting.position, 0)) @ rotation
    sun = camera.sun @ rotation
    projection, size = _frame(mesh.points, _look_from(eye), image_size, rng)

    floor_to_junction = rotation.copy()
    floor_to_junction[:2, 2] = sighting.position
    pixel_to_ground = TO_PIXELS @ floor_to_junction @ np.linalg.inv(projection[:, [0, 1, 3]])
    canvas = _view_of_ground(camera.ground, pixel_to_ground, size)

    projection[:2] *= SUPERSAMPLING
    shadow = _project(_shadow_outline(mesh.points, sun), projection).ravel().tolist()
    darkness = round(255 * (0.15 + camera.sunshine))
    ImageDraw.Draw(canvas, "RGBA").polygon(shadow, fill=(0, 0, 0, darkness))
    mask = _paint(canvas, mesh, projection, eye, _shade(mesh, eye, sun, camera.sunshine))
    return Photo(
        image=_develop(canvas.reduce(SUPERSAMPLING), camera, rng),
        mask=mask.resize(size, Image.Resampling.NEAREST),
        azimuth=float(np.degrees(np.arctan2(eye[1], eye[0]))),
    )


def _look_from(eye: Floats) -> Floats:
    """The 3x4 matrix of an upright pinhole camera aimed at the vehicle."""
    x, y, z = forward = (np.array([0, 0, 1]) - eye) / np.linalg.norm(eye - (0, 0, 1))
    level = np.hypot(x, y)
    right, down = (y / level, -x / level, 0), (z * x / level, z * y / level, -level)
    axes = np.array([right, down, forward])
    return np.column_stack([axes, -axes @ eye])


def _project(points: Floats, projection: Floats) -> Floats:
    projected = projection[:, :3] @ points.T + projection[:, 3:]
    return (projected[:2] / projected[2]).T


def _frame(
    points: Floats, projection: Floats, image_size: int, rng: np.random.Generator
) -> tuple[Floats, tuple[int, int]]:
    """Crop to the vehicle as a detector would. Returns the projection to pixels, and the size."""
    seen = _project(points, projection)
    low, high = seen.min(axis=0), seen.max(axis=0)
    before, after = rng.uniform(*MARGIN, (2, 2)) * (high - low)
    low, high = low - before, high + after
    scale = image_size / (high - low).max()
    width, height = (round(side) for side in scale * (high - low))
    crop = np.array([[scale, 0, -scale * low[0]], [0, scale, -scale * low[1]], [0, 0, 1]])
    return crop @ projection, (width, height)


def _view_of_ground(
    ground: Image.Image, pixel_to_ground: Floats, size: tuple[int, int]
) -> Image.Image:
    coefficients = (pixel_to_ground / pixel_to_ground[2, 2]).ravel()[:8].tolist()
    beyond = ground.getpixel((0, 0))
    view = ground.transform(size, Image.Transform.PERSPECTIVE, coefficients, fillcolor=beyond)
    return view.resize((size[0] * SUPERSAMPLING, size[1] * SUPERSAMPLING), Image.Resampling.NEAREST)


def _shadow_outline(points: Floats, sun: Floats) -> Floats:
    """The hull of where the sun throws the vehicle on the ground."""
    thrown = points - points[:, 2:] * (sun / sun[2])
    return thrown[(HULL_DIRECTIONS @ thrown[:, :2].T).argmax(axis=1)]


def _shade(mesh: Mesh, eye: Floats, sun: Floats, sunshine: float) -> Floats:
    sky = (1 - sunshine) * (1.02 + 0.1 * mesh.normals[:, 2])
    direct = sunshine * np.maximum(mesh.normals @ sun, 0)
    halfway = sun + eye / np.linalg.norm(eye)
    glint = GLINT * np.maximum(mesh.normals @ halfway / np.linalg.norm(halfway), 0) ** 8
    return np.minimum(mesh.colors * (sky + direct)[:, None] + 2 * sunshine * glint[:, None], 255)


def _paint(
    canvas: Image.Image, mesh: Mesh, projection: Floats, eye: Floats, colors: Floats
) -> Image.Image:
    """Paint the vehicle onto `canvas`, and return its face mask."""
    mask = Image.new("L", canvas.size, BACKGROUND)
    on_canvas, on_mask = ImageDraw.Draw(canvas), ImageDraw.Draw(mask)
    order = mesh.painting_order(eye)
    coordinates = _project(mesh.points, projection).ravel().tolist()
    for start, stop, color, face in zip(
        (2 * mesh.bounds[order]).tolist(),
        (2 * mesh.bounds[order + 1]).tolist(),
        colors[order].astype(int).tolist(),
        mesh.faces[order].tolist(),
        strict=True,
    ):
        outline = coordinates[start:stop]
        on_canvas.polygon(outline, fill=tuple(color))
        if face != BACKGROUND:
            on_mask.polygon(outline, fill=face)
    return mask


def _develop(image: Image.Image, camera: Camera, rng: np.random.Generator) -> Image.Image:
    """Apply the camera's blur, exposure, colour cast and noise."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(camera.blur * max(image.size))))
    gain = (camera.gain * rng.uniform(0.95, 1.05)).astype(np.float32)
    # Uniform noise is much cheaper to draw than Gaussian, and JPEG hides the difference.
    noise = (rng.random(pixels.shape, dtype=np.float32) - 0.5) * (camera.noise * 12**0.5)
    return Image.fromarray(np.clip(pixels * gain + noise, 0, 255).astype(np.uint8))
