"""Five kinds of attention, each defined in a few lines and run as one fused kernel."""

import torch

import attn_mlir

# Scores never leave (-30, 30).
soft_cap = attn_mlir.define(score=lambda s, b, h, i, j: 30 * torch.tanh(s / 30))

# `table` is [H, 2 * reach + 1] and has a gradient. Keys beyond the reach share its ends.
relative_bias = attn_mlir.define(
    score=lambda s, b, h, i, j, table: (
        s + table[h, (j - i + table.shape[1] // 2).clamp(0, table.shape[1] - 1)]
    )
)

# The first `prefix[b]` tokens see each other, and the rest is causal.
prefix_lm = attn_mlir.define(mask=lambda b, h, i, j, prefix: (j <= i) | (j < prefix[b]))

# `document` is [B, L]. A token sees the earlier ones of its own document.
document_mask = attn_mlir.define(
    mask=lambda b, h, i, j, document: (j <= i) & (document[b, i] == document[b, j])
)

# `gate` has the shape of the result.
output_gate = attn_mlir.define(output=lambda o, b, h, i, d, gate: o * gate[b, h, i, d].sigmoid())


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v, gate = torch.randn(4, 2, 4, 512, 64, device=device, dtype=torch.bfloat16)
    table = torch.zeros(4, 129, device=device, requires_grad=True)
    prefix = torch.tensor([100, 300], device=device)
    document = (torch.arange(512, device=device) // 200).expand(2, -1)

    soft_cap(q, k, v)
    prefix_lm(q, k, v, prefix)
    output_gate(q, k, v, gate)

    plan = document_mask.plan(q, k, document)  # once for all layers
    document_mask(q, k, v, document, plan=plan)

    relative_bias(q, k, v, table).float().square().mean().backward()
    assert table.grad is not None
    print(f"The bias table's gradient has the norm {table.grad.norm():.2e}.")


if __name__ == "__main__":
    main()
