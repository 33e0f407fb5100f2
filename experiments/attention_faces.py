"""Does attention find the face that two viewpoints share? Measured on the renderer's masks.

    python -m experiments.attention_faces JOB [JOB ...]

The jobs are VAMI's, on the built-in data. Several, such as one for each seed, are averaged.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import vehreid
from experiments.jobs import dataset_of
from vehreid.data import synthetic
from vehreid.report.formats import to_markdown
from vehreid.viewpoints import FACES, FACES_SHARED, VIEWPOINTS

MASK_VALUES = (synthetic.FRONT, synthetic.SIDE, synthetic.REAR)  # in the order of FACES


def face_cover(mask: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.float32]:
    """The share of each cell that each face covers, (face, rows, columns)."""
    faces = (Image.fromarray((mask == value).astype(np.float32)) for value in MASK_VALUES)
    return np.stack(
        [np.array(face.resize((columns, rows), Image.Resampling.BOX)) for face in faces]
    )


def shares(
    maps: NDArray[np.float32], covers: NDArray[np.float32], viewpoints: NDArray[np.int64]
) -> NDArray[np.float64]:
    """(attended or uniform, own view, target view): the weight that falls on the shared face."""
    shared = np.einsum("itf,ifhw->ithw", FACES_SHARED[viewpoints], covers)
    by_image = np.stack([(maps * shared).sum(axis=(2, 3)), shared.mean(axis=(2, 3))])
    views = range(len(VIEWPOINTS))
    return np.stack([by_image[:, viewpoints == view].mean(axis=1) for view in views], axis=1)


def measure(job: Path, split: str) -> NDArray[np.float64]:
    dataset = dataset_of(job)
    records = dataset.val if split == "val" else dataset.gallery
    maps = vehreid.load(job / "model.safetensors").attention_maps(records.path.tolist())
    if dataset.name not in synthetic.WORLDS or maps.shape[1] != len(VIEWPOINTS):
        raise SystemExit(f"{job} is not a job on the built-in data with five attention maps.")
    covers = [face_cover(synthetic.face_mask(path), *maps.shape[2:]) for path in records.path]
    return shares(maps, np.stack(covers), records.viewpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    arguments = parser.parse_args()
    attended, uniform = np.stack([measure(job, arguments.split) for job in arguments.jobs], axis=1)

    table = [["image's view", "target view", "shared face", "attention", "uniform", "ratio by job"]]
    for own, target, face in np.argwhere(FACES_SHARED):
        if own != target:  # the own view's map is replaced by ones
            ours, flat = attended[:, own, target], uniform[:, own, target]
            figures = f"{ours.mean():.0%}", f"{flat.mean():.0%}"
            ratios = ", ".join(f"{ratio:.1f}" for ratio in ours / flat)
            table.append([VIEWPOINTS[own], VIEWPOINTS[target], FACES[face], *figures, ratios])
    print(to_markdown(table), end="")


if __name__ == "__main__":
    main()
