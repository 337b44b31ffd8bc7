"""A small Wan transformer, and generations with it."""

import diffusers
import torch

TIMESTEPS = (900.0, 700.0, 500.0, 300.0)


def small_wan(device="cpu"):
    """Its attention is sharp, so that a threshold near 0 drops tiles that matter."""
    torch.manual_seed(0)
    model = diffusers.WanTransformer3DModel(
        num_attention_heads=2,
        attention_head_dim=24,
        in_channels=4,
        out_channels=4,
        text_dim=16,
        freq_dim=16,
        ffn_dim=32,
        num_layers=2,
    )
    with torch.no_grad():
        for block in model.blocks:
            block.attn1.norm_q.weight *= 6
    return model.to(device).eval()


def prompt(device, seed):
    """Latents of 4 frames, each of which is a tile of 128 like tokens, and a text."""
    draw = torch.Generator().manual_seed(seed)
    frames = torch.randn(1, 4, 4, 1, 1, generator=draw)
    latents = frames + 0.1 * torch.randn(1, 4, 4, 16, 32, generator=draw)
    return latents.to(device), torch.randn(1, 5, 16, generator=draw).to(device)


@torch.no_grad()
def generate(model, *prompts, timesteps=TIMESTEPS):
    """The results of each timestep, for each guidance branch."""
    return [
        [
            model(latents.roll(n, 2), latents.new_tensor([timestep]), text, return_dict=False)[0]
            for latents, text in prompts
        ]
        for n, timestep in enumerate(timesteps)
    ]
