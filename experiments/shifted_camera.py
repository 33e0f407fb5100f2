"""How much mAP a model loses when one camera is swapped for an unfamiliar one.

    python -m experiments.shifted_camera outputs/psa-* [--split val] [--camera-standardising]

Each made-up camera differs from the real one in exposure, white balance and angle at once. It is
modelled on physics, in linear light, and shares no code with training's augmentation. It takes
the place of the camera that has the most queries.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

import vehreid
from experiments.jobs import dataset_of
from vehreid.data.records import Records
from vehreid.inference.evaluation import EvaluationConfig, as_ranked, score_embeddings
from vehreid.report.formats import to_markdown

CAMERAS = 4
EXPOSURE_STOPS = 1.0  # brighter for half of the cameras, darker for the rest
COLOUR_STOPS = 0.7  # the length of the change of white balance, whose hue is drawn
TURN_DEGREES = 25.0  # of the line of sight, in a drawn direction
ROLL_DEGREES = 8.0
DISTANCE = 4.0  # from the camera to the vehicle, in half-widths of the photo
GAMMA = 2.2


@dataclass(frozen=True)
class Camera:
    gains: np.ndarray  # of red, green and blue, in linear light
    homography: np.ndarray  # from the new photo to the old, both spanning -1 to 1

    def photograph(self, photo: Image.Image) -> Image.Image:
        half = np.array(photo.size) / 2
        to_pixels = np.array([[half[0], 0, half[0]], [0, half[1], half[1]], [0, 0, 1]])
        matrix = to_pixels @ self.homography @ np.linalg.inv(to_pixels)
        road = tuple(np.median(np.asarray(photo), axis=(0, 1)).astype(int).tolist())
        turned = photo.transform(
            photo.size,
            Image.Transform.PERSPECTIVE,
            (matrix / matrix[2, 2]).ravel()[:8].tolist(),
            Image.Resampling.BICUBIC,
            fillcolor=road,
        )
        light = (np.asarray(turned) / 255) ** GAMMA * self.gains
        return Image.fromarray(np.uint8(255 * light.clip(max=1) ** (1 / GAMMA) + 0.5))


def draw_cameras(seed: int) -> list[Camera]:
    """Their hues and their turns are spread evenly round the circle, from a drawn start."""
    rng = np.random.default_rng(seed)
    hues, turns = 2 * np.pi * (rng.random((2, 1)) + np.arange(CAMERAS) / CAMERAS)
    cameras = []
    for number, (hue, turn) in enumerate(zip(hues, rng.permutation(turns), strict=True)):
        colour = COLOUR_STOPS * np.sqrt(2 / 3) * np.cos(hue + 2 * np.pi * np.arange(3) / 3)
        exposure = EXPOSURE_STOPS * (-1) ** number
        axis = [TURN_DEGREES * np.cos(turn), TURN_DEGREES * np.sin(turn), 0]
        roll = [0, 0, ROLL_DEGREES * (-1) ** (number // 2)]
        first, second = Rotation.from_rotvec([axis, roll], degrees=True).as_matrix()
        seen = second @ first  # the vehicle as a flat card, turned in front of a pinhole
        seen[:, 2] = 0, 0, DISTANCE
        seen[2] /= DISTANCE
        cameras.append(Camera(2 ** (exposure + colour), np.linalg.inv(seen)))
    return cameras


def measure(
    job: Path, split: str, cameras: list[Camera], standardising: bool = False
) -> list[float]:
    """The mAP with the real cameras, and then with each made-up one."""
    dataset, model = dataset_of(job), vehreid.load(job / "model.safetensors", exact=True)
    splits = (dataset.val, dataset.val) if split == "val" else (dataset.query, dataset.gallery)
    both = Records.join(splits)
    names, counts = np.unique(splits[0].camera, return_counts=True)
    if len(names) < 2:
        raise SystemExit(f"{job} has no {split} images from two cameras.")
    paths, first, rows = np.unique(both.path, return_index=True, return_inverse=True)
    swapped = both.camera[first] == names[counts.argmax()]
    vectors = model.embed(paths.tolist())
    config = EvaluationConfig(camera_standardising=standardising)

    def score() -> float:
        query, gallery = np.split(vectors[rows], [len(splits[0])])
        ranked = as_ranked(
            replace(dataset, query=splits[0], gallery=splits[1]), config, query, gallery
        )
        return score_embeddings(*ranked, *splits, dataset.protocol).mAP

    scores = [score()]
    for camera in cameras:
        photos = (ImageOps.exif_transpose(Image.open(path)) for path in paths[swapped])
        vectors[swapped] = model.embed(camera.photograph(photo.convert("RGB")) for photo in photos)
        scores.append(score())
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--seed", type=int, default=0, help="draws the made-up cameras")
    parser.add_argument("--camera-standardising", action="store_true")
    arguments = parser.parse_args()
    cameras = draw_cameras(arguments.seed)
    scores = {
        str(job): measure(job, arguments.split, cameras, arguments.camera_standardising)
        for job in arguments.jobs
    }
    scores["mean"] = np.mean(list(scores.values()), axis=0).tolist()

    table = [["job", "mAP", "shifted", "lost", "by made-up camera"]]
    for name, (real, *shifted) in scores.items():
        mean = np.mean(shifted)
        figures = (f"{100 * score:.1f}" for score in (real, mean, real - mean))
        table.append([name, *figures, ", ".join(f"{100 * score:.1f}" for score in shifted)])
    print(to_markdown(table), end="")


if __name__ == "__main__":
    main()
