"""What a device is good at."""

import torch


def has_bf16(device: torch.device) -> bool:
    """Hardware that has to emulate bf16 is slower in it than in float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return native and device.type == "cpu"
