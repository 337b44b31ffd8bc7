"""Trains one layer of hard attention to recall the value that followed a key.

A sequence lists pairs of a key and a value, then asks for the keys again in another order. Each
sequence has new pairs, so the model cannot learn them: it has to learn to look them up.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

import attn_mlir

SYMBOLS = 64  # keys, and as many values
PAIRS = 16
WIDTH = 64
HEADS = 2
BATCH = 32
STEPS = 150
REPORT_EVERY = 25
LEARNING_RATE = 3e-3


def draw_sequences(count: int, device: str) -> tuple[Tensor, Tensor]:
    """Tokens [count, 3 * PAIRS], and the answers to the last PAIRS of them."""
    keys = torch.rand(count, SYMBOLS).argsort()[:, :PAIRS]
    values = torch.randint(SYMBOLS, (count, PAIRS))
    asked = torch.rand(count, PAIRS).argsort()
    pairs = torch.stack([keys, SYMBOLS + values], -1).flatten(1)
    tokens = torch.cat([pairs, keys.gather(1, asked)], 1)
    return tokens.to(device), values.gather(1, asked).to(device)


class Recall(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(2 * SYMBOLS, WIDTH)
        self.qkv = nn.Linear(2 * WIDTH, 3 * WIDTH)
        self.answer = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, tokens: Tensor) -> Tensor:
        # Each position also sees the token before it, which ties a value to its key.
        x = self.embed(tokens)
        x = torch.cat([x, pad(x, (0, 0, 1, -1))], -1)
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        # Training draws a key from the softmax of the scores; evaluation takes the best.
        out = attn_mlir.gumbel(q, k, v, causal=True, noise=1.0 if self.training else 0.0)
        logits: Tensor = self.answer(out.transpose(1, 2).flatten(2)[:, -PAIRS:])
        return logits


def main() -> None:
    has_gpu = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0)
    device = "cuda" if has_gpu else "cpu"
    # bfloat16 takes a GPU's tensor cores, and gains nothing on most CPUs.
    precision = torch.autocast(device, torch.bfloat16, enabled=has_gpu)
    print(f"Training on the {torch.cuda.get_device_name() if has_gpu else 'CPU'}.")
    print(f"A blind guess is right {1 / SYMBOLS:.1%} of the time.\n")

    torch.manual_seed(0)
    held_out, held_out_answers = draw_sequences(256, device)
    model = Recall().to(device)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)

    print("step  held-out accuracy")
    for step in range(STEPS + 1):
        if step > 0:
            tokens, answers = draw_sequences(BATCH, device)
            with precision:
                loss = cross_entropy(model.train()(tokens).mT, answers)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if step % REPORT_EVERY == 0:
            with torch.no_grad(), precision:
                right = model.eval()(held_out).argmax(-1) == held_out_answers
            print(f"{step:4}  {right.float().mean().item():17.1%}")


if __name__ == "__main__":
    main()
