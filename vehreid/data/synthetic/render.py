"""Photographing one vehicle with one camera."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from vehreid.data.synthetic.bodywork import HEADLAMP, TAIL_LAMP
from vehreid.data.synthetic.cameras import Camera
from vehreid.data.synthetic.ground import TO_PIXELS
from vehreid.data.synthetic.mesh import BACKGROUND, Color, Floats, Mesh
from vehreid.data.synthetic.traffic import Sighting

SUPERSAMPLING = 2
MARGIN = (0.01, 0.08)  # on each side of the crop, as a share of the vehicle's extent
GLINT = 40  # the brightest reflection of the sun, in 8-bit levels
LAMP_LEVEL = 180  # at night, only lamps are brighter
GLARE = 0.04  # how far their light spreads, as a share of the crop's longer side
HULL_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False) + 0.1
HULL_DIRECTIONS = np.column_stack([np.cos(HULL_ANGLES), np.sin(HULL_ANGLES)])


class Photo(NamedTuple):
    image: Image.Image
    mask: Image.Image
    azimuth: float  # of the camera, in degrees: 0 is ahead of the vehicle and 90 on its left
    distance: float  # of the camera, in metres
    hidden: float  # the share of the vehicle that is behind an obstacle


class Scene:
    """A vehicle on the road as a camera sees it, and its face mask. Obstacles go on top.

    It is in the vehicle's own frame: there is one camera to move, and hundreds of points.
    """

    def __init__(
        self,
        mesh: Mesh,
        camera: Camera,
        sighting: Sighting,
        image_size: int,
        rng: np.random.Generator,
    ) -> None:
        cos, sin = np.cos(sighting.heading), np.sin(sighting.heading)
        rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        self.mesh, self._camera, self._sun = mesh, camera, camera.sun @ rotation
        self.eye = (camera.position - np.append(sighting.position, 0)) @ rotation
        projection, self.size = _frame(mesh.points, _look_from(self.eye), image_size, rng)

        floor_to_junction = rotation.copy()
        floor_to_junction[:2, 2] = sighting.position
        pixel_to_ground = TO_PIXELS @ floor_to_junction @ np.linalg.inv(projection[:, [0, 1, 3]])
        self.canvas = _view_of_ground(camera.ground, pixel_to_ground, self.size)
        self.mask = Image.new("L", self.canvas.size, BACKGROUND)
        self._on_canvas, self._on_mask = ImageDraw.Draw(self.canvas), ImageDraw.Draw(self.mask)

        projection[:2] *= SUPERSAMPLING
        self._projection = projection
        shadow = _project(_shadow_outline(mesh.points, self._sun), projection).ravel().tolist()
        darkness = round(255 * (0.15 + camera.sunshine))
        ImageDraw.Draw(self.canvas, "RGBA").polygon(shadow, fill=(0, 0, 0, darkness))
        self._paint(mesh, np.zeros(3), mesh.faces)

    def add(self, mesh: Mesh, position: Floats) -> None:
        """Paint another vehicle, which is nearer to the camera."""
        self._paint(mesh, position, np.full_like(mesh.faces, BACKGROUND))

    def cover(self, outline: Floats, color: Color) -> None:
        """Paint a flat shape, given in the unit square of the crop."""
        points = (outline * self.canvas.size).ravel().tolist()
        lit = np.multiply(color, 1 if (light := self._camera.street_light) is None else light)
        self._on_canvas.polygon(points, fill=tuple(lit.astype(int).tolist()))
        self._on_mask.polygon(points, fill=BACKGROUND)

    def visible_area(self) -> int:
        return int(np.count_nonzero(np.asarray(self.mask)))

    def _paint(self, mesh: Mesh, position: Floats, in_mask: NDArray[np.int64]) -> None:
        eye = self.eye - position
        order, colors = mesh.painting_order(eye), _shade(mesh, eye, self._sun, self._camera)
        coordinates = _project(mesh.points + position, self._projection).ravel().tolist()
        for start, stop, color, face, value in zip(
            (2 * mesh.bounds[order]).tolist(),
            (2 * mesh.bounds[order + 1]).tolist(),
            colors[order].astype(int).tolist(),
            mesh.faces[order].tolist(),
            in_mask[order].tolist(),
            strict=True,
        ):
            outline = coordinates[start:stop]
            self._on_canvas.polygon(outline, fill=tuple(color))
            if face != BACKGROUND:
                self._on_mask.polygon(outline, fill=value)


Obstacle = Callable[[Scene], None]


def photograph(
    mesh: Mesh,
    camera: Camera,
    sighting: Sighting,
    image_size: int,
    rng: np.random.Generator,
    obstacle: Obstacle | None = None,
) -> Photo:
    scene, hidden = Scene(mesh, camera, sighting, round(image_size * camera.scale), rng), 0.0
    if obstacle:
        whole = scene.visible_area()
        obstacle(scene)
        hidden = 1 - scene.visible_area() / whole
    return Photo(
        image=_develop(scene.canvas.reduce(SUPERSAMPLING), camera, rng),
        mask=scene.mask.resize(scene.size, Image.Resampling.NEAREST),
        azimuth=float(np.degrees(np.arctan2(scene.eye[1], scene.eye[0]))),
        distance=float(np.linalg.norm(scene.eye)),
        hidden=hidden,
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


def _shade(mesh: Mesh, eye: Floats, sun: Floats, camera: Camera) -> Floats:
    sunshine = camera.sunshine
    sky = (1 - sunshine) * (1.02 + 0.1 * mesh.normals[:, 2])
    direct = sunshine * np.maximum(mesh.normals @ sun, 0)
    halfway = sun + eye / np.linalg.norm(eye)
    glint = GLINT * np.maximum(mesh.normals @ halfway / np.linalg.norm(halfway), 0) ** 8
    lit = np.minimum(mesh.colors * (sky + direct)[:, None] + 2 * sunshine * glint[:, None], 255)
    if camera.street_light is None:
        return lit
    is_lamp = (mesh.colors[:, None] == (HEADLAMP, TAIL_LAMP)).all(axis=2).any(axis=1)
    return np.where(is_lamp[:, None], mesh.colors, lit * camera.street_light)


def _with_glare(image: Image.Image) -> Image.Image:
    """Spread the light of the lamps, which at night are all that is bright."""
    lamps = image.point([level * (level > LAMP_LEVEL) for level in range(256)] * 3)
    return ImageChops.screen(image, lamps.filter(ImageFilter.GaussianBlur(GLARE * max(image.size))))


def _develop(image: Image.Image, camera: Camera, rng: np.random.Generator) -> Image.Image:
    """Apply the camera's blur, exposure, colour cast and noise."""
    if camera.street_light is not None:
        image = _with_glare(image)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(camera.blur * max(image.size))))
    gain = (camera.gain * rng.uniform(0.95, 1.05)).astype(np.float32)
    # Uniform noise is much cheaper to draw than Gaussian, and JPEG hides the difference.
    noise = (rng.random(pixels.shape, dtype=np.float32) - 0.5) * (camera.noise * 12**0.5)
    return Image.fromarray(np.clip(pixels * gain + noise, 0, 255).astype(np.uint8))
