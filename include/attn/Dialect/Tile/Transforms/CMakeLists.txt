attn_passes(Tile)
