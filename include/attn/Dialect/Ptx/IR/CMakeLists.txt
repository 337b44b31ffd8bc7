attn_dialect(Ptx ptx)
