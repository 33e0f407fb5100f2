import math

import torch

from vehreid.training.augment import erase, reframe, relight

IMAGES = torch.rand(2, 3, 10, 20, generator=torch.manual_seed(0))


def test_moving_opposite_edges_together_shifts_the_image():
    shifted = reframe(IMAGES, torch.tensor([[0.1, 0, 0.1, 0], [0, -0.1, 0, -0.1]]))
    torch.testing.assert_close(shifted[0, :, :, :18], IMAGES[0, :, :, 2:])
    torch.testing.assert_close(shifted[1, :, 1:], IMAGES[1, :, :9])


def test_relighting_scales_each_channel():
    half = math.log(0.5)
    lit = relight(IMAGES, torch.tensor([[half, 0, 0, 0], [0, 0, 4 * half, 0]]))
    torch.testing.assert_close(lit[0], IMAGES[0] / 2)
    torch.testing.assert_close(lit[1], IMAGES[1] * torch.tensor([1, 0.5, 1])[:, None, None])


def test_erasing_greys_one_box_of_the_chosen_images():
    expected = IMAGES.clone()
    expected[0, :, :4, 17:] = 0.5
    boxes = torch.tensor(2 * [[0.625, 0, 0, 1]])
    assert torch.equal(erase(IMAGES, torch.tensor([True, False]), boxes), expected)
