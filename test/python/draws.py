"""What the property tests draw.

A seed fixes what needs a compilation, then tries several sizes. ATTN_TEST_SEEDS=n draws n seeds.
"""

import os
import random

import pytest
import torch

from inputs import DTYPES, LAYOUTS, cases, qkv

SEEDS = range(int(os.environ.get("ATTN_TEST_SEEDS", "6")))

each_seed = pytest.mark.parametrize("seed", SEEDS)
few_seeds = cases("seed", SEEDS[::6], wide=[seed for seed in SEEDS if seed % 6])
fewest_seeds = cases("seed", SEEDS[::6], wide=SEEDS[3::6])
each_form = cases("form", ["default"], wide=["deterministic"])


class Draw(random.Random):
    def __init__(self, seed, device):
        super().__init__(seed)
        self.device = device
        self.dtype = self.choice(list(DTYPES.values()))
        self.dim = self.head_size()
        self.value_dim = self.choice([self.dim, self.head_size()])
        torch.manual_seed(self.getrandbits(32))

    def head_size(self):
        return self.choice([self.randint(16, 256), 8 * self.randint(2, 32)])

    def flip(self):
        return self.random() < 0.5

    def length(self, tiles):
        """Half of the lengths lie at the edge of a tile."""
        edge = 64 * self.randint(1, 2 * tiles) + self.randint(-1, 1)
        return self.choice([edge, self.randint(1, 128 * tiles)])

    def scale(self):
        return self.uniform(-1, 1) * self.dim**-0.5

    def noise_seed(self):
        return self.getrandbits(64) - 2**63

    def tile(self):
        return self.choice([(128, 128), (128, 128), (256, 128), (128, 384), (256, 256)])

    def heads(self, most_in_a_group=3):
        key_heads = self.randint(1, 2)
        heads = key_heads * self.randint(1, most_in_a_group)
        return {
            "heads": heads,
            "key_heads": key_heads,
            "dim": self.dim,
            "value_dim": self.value_dim,
        }

    def qkv(self, queries, keys):
        return qkv(self.device, self.dtype, queries, keys, batch=self.randint(1, 2), **self.heads())

    def stored(self, *tensors):
        return [self.choice([torch.clone, *LAYOUTS.values()])(x) for x in tensors]

    def broadcast(self, *shape):
        return [self.choice([1, size, size]) for size in shape]
