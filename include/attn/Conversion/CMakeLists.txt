attn_passes(AttnConversion)
