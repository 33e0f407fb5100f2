"""A dataset whose files are the same bytes on every machine, for stages that are committed."""

import numpy as np

VIEWS = ("front", "side", "rear")


def write_stripes(root):
    root.mkdir(parents=True)
    lines = ["path,vehicle_id,camera,viewpoint,split"]
    for vehicle in range(1, 13):
        for shot in range(6):
            pixels = np.arange(16 * 16 * 3) ** 2 * (6 * vehicle + shot) % 251
            name = f"{vehicle}_{shot}.ppm"
            (root / name).write_bytes(b"P6 16 16 255\n" + pixels.astype(np.uint8).tobytes())
            split = "train" if vehicle <= 8 else "test"
            lines.append(f"{name},car{vehicle},cam{shot // 2},{VIEWS[shot % 3]},{split}")
    (root / "labels.csv").write_text("\n".join(lines) + "\n")
    return root
