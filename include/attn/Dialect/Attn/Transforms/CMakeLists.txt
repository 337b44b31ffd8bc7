attn_passes(Attn)
