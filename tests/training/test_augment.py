import math

import numpy as np
import torch
from PIL import Image

from tests.jobs import make_job
from vehreid.training.loading.augment import DRAWS, augment, erase, reframe, relight

STILL = torch.zeros(2, 4)
IMAGES = torch.rand(2, 3, 10, 20, generator=torch.manual_seed(0))


def test_moving_opposite_edges_together_shifts_the_image():
    shifted = reframe(IMAGES, torch.tensor([[0.1, 0, 0.1, 0], [0, -0.1, 0, -0.1]]), STILL)
    torch.testing.assert_close(shifted[0, :, :, :18], IMAGES[0, :, :, 2:])
    torch.testing.assert_close(shifted[1, :, 1:], IMAGES[1, :, :9])


def test_tilting_is_pillows_perspective_transform():
    tilts = lean, slope, turn, pitch = 0.1, -0.05, 0.15, -0.2
    to_pixels = np.array([[10, 0, 10], [0, 5, 5], [0, 0, 1]])
    matrix = to_pixels @ [[1, lean, 0], [slope, 1, 0], [turn, pitch, 1]] @ np.linalg.inv(to_pixels)
    expected = Image.fromarray(IMAGES[0, 0].numpy()).transform(
        (20, 10),
        Image.Transform.PERSPECTIVE,
        (matrix / matrix[2, 2]).ravel()[:8],
        Image.Resampling.BILINEAR,
    )
    found = reframe(IMAGES, STILL, torch.tensor(2 * [tilts]))[0, 0]
    np.testing.assert_allclose(found[2:-2, 4:-4], np.array(expected)[2:-2, 4:-4], atol=1e-5)


def test_a_colour_changes_by_a_quarter_of_jitter_and_by_cast():
    settings = make_job("stage=psa", "stage.jitter=0.4", "stage.cast=0.2").stages["psa"]
    lit = augment(IMAGES, torch.zeros(2, DRAWS), settings)
    torch.testing.assert_close(lit, IMAGES * math.exp(-0.4 - 0.1 - 0.2))


def test_relighting_scales_each_channel():
    half = math.log(0.5)
    lit = relight(IMAGES, torch.tensor([[half, half, half], [0, half, 0]]))
    torch.testing.assert_close(lit[0], IMAGES[0] / 2)
    torch.testing.assert_close(lit[1], IMAGES[1] * torch.tensor([1, 0.5, 1])[:, None, None])


def test_erasing_greys_one_box_of_the_chosen_images():
    expected = IMAGES.clone()
    expected[0, :, :4, 17:] = 0.5
    boxes = torch.tensor(2 * [[0.625, 0, 0, 1]])
    assert torch.equal(erase(IMAGES, torch.tensor([True, False]), boxes), expected)
