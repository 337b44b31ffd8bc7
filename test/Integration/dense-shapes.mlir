// Lengths, head counts and head sizes on both sides of the tiles' edges.

// RUN: %check_sparingly

// CPU: one_token(
// CPU: short_of_a_tile(
// CPU: one_tile(
// CPU: widest_heads(
// CPU: grouped_heads(
// CPU: many_tiles(
// CPU: narrower_values(
// GPU-DAG: one_token{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: short_of_a_tile{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: one_tile{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: widest_heads{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: grouped_heads{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: many_tiles{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: narrower_values{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

func.func @one_token(
    %q: tensor<1x1x1x64xbf16>, %k: tensor<1x1x1x64xbf16>, %v: tensor<1x1x1x64xbf16>)
    -> (tensor<1x1x1x64xbf16>, tensor<1x1x1xf32>) {
  %o = tensor.empty() : tensor<1x1x1x64xbf16>
  %l = tensor.empty() : tensor<1x1x1xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x1x1x64xbf16>, tensor<1x1x1x64xbf16>, tensor<1x1x1x64xbf16>)
      outs(%o, %l : tensor<1x1x1x64xbf16>, tensor<1x1x1xf32>)
      -> tensor<1x1x1x64xbf16>, tensor<1x1x1xf32>
  return %out, %lse : tensor<1x1x1x64xbf16>, tensor<1x1x1xf32>
}

func.func @short_of_a_tile(
    %q: tensor<1x4x127x48xf16>, %k: tensor<1x4x127x48xf16>, %v: tensor<1x4x127x48xf16>)
    -> (tensor<1x4x127x48xf16>, tensor<1x4x127xf32>) {
  %o = tensor.empty() : tensor<1x4x127x48xf16>
  %l = tensor.empty() : tensor<1x4x127xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x4x127x48xf16>, tensor<1x4x127x48xf16>, tensor<1x4x127x48xf16>)
      outs(%o, %l : tensor<1x4x127x48xf16>, tensor<1x4x127xf32>)
      -> tensor<1x4x127x48xf16>, tensor<1x4x127xf32>
  return %out, %lse : tensor<1x4x127x48xf16>, tensor<1x4x127xf32>
}

func.func @one_tile(
    %q: tensor<2x4x128x72xbf16>, %k: tensor<2x4x128x72xbf16>, %v: tensor<2x4x128x72xbf16>)
    -> tensor<2x4x128x72xbf16> {
  %o = tensor.empty() : tensor<2x4x128x72xbf16>
  %out = attn.dense
      ins(%q, %k, %v : tensor<2x4x128x72xbf16>, tensor<2x4x128x72xbf16>, tensor<2x4x128x72xbf16>)
      causal
      outs(%o : tensor<2x4x128x72xbf16>)
      -> tensor<2x4x128x72xbf16>
  return %out : tensor<2x4x128x72xbf16>
}

func.func @widest_heads(
    %q: tensor<1x4x256x256xbf16>, %k: tensor<1x1x256x256xbf16>, %v: tensor<1x1x256x256xbf16>)
    -> (tensor<1x4x256x256xbf16>, tensor<1x4x256xf32>) {
  %o = tensor.empty() : tensor<1x4x256x256xbf16>
  %l = tensor.empty() : tensor<1x4x256xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x4x256x256xbf16>, tensor<1x1x256x256xbf16>, tensor<1x1x256x256xbf16>)
      causal
      outs(%o, %l : tensor<1x4x256x256xbf16>, tensor<1x4x256xf32>)
      -> tensor<1x4x256x256xbf16>, tensor<1x4x256xf32>
  return %out, %lse : tensor<1x4x256x256xbf16>, tensor<1x4x256xf32>
}

// More query tiles than a GPU has multiprocessors, so a block takes several.
func.func @grouped_heads(
    %q: tensor<2x32x500x64xbf16>, %k: tensor<2x8x500x64xbf16>, %v: tensor<2x8x500x64xbf16>)
    -> (tensor<2x32x500x64xbf16>, tensor<2x32x500xf32>) {
  %o = tensor.empty() : tensor<2x32x500x64xbf16>
  %l = tensor.empty() : tensor<2x32x500xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<2x32x500x64xbf16>, tensor<2x8x500x64xbf16>, tensor<2x8x500x64xbf16>)
      causal
      outs(%o, %l : tensor<2x32x500x64xbf16>, tensor<2x32x500xf32>)
      -> tensor<2x32x500x64xbf16>, tensor<2x32x500xf32>
  return %out, %lse : tensor<2x32x500x64xbf16>, tensor<2x32x500xf32>
}

func.func @many_tiles(
    %q: tensor<1x4x1024x128xbf16>, %k: tensor<1x4x1024x128xbf16>, %v: tensor<1x4x1024x128xbf16>)
    -> (tensor<1x4x1024x128xbf16>, tensor<1x4x1024xf32>) {
  %o = tensor.empty() : tensor<1x4x1024x128xbf16>
  %l = tensor.empty() : tensor<1x4x1024xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x4x1024x128xbf16>, tensor<1x4x1024x128xbf16>, tensor<1x4x1024x128xbf16>)
      outs(%o, %l : tensor<1x4x1024x128xbf16>, tensor<1x4x1024xf32>)
      -> tensor<1x4x1024x128xbf16>, tensor<1x4x1024xf32>
  return %out, %lse : tensor<1x4x1024x128xbf16>, tensor<1x4x1024xf32>
}

func.func @narrower_values(
    %q: tensor<1x1x512x192xf16>, %k: tensor<1x1x500x192xf16>, %v: tensor<1x1x500x128xf16>)
    -> (tensor<1x1x512x128xf16>, tensor<1x1x512xf32>) {
  %o = tensor.empty() : tensor<1x1x512x128xf16>
  %l = tensor.empty() : tensor<1x1x512xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x1x512x192xf16>, tensor<1x1x500x192xf16>, tensor<1x1x500x128xf16>)
      outs(%o, %l : tensor<1x1x512x128xf16>, tensor<1x1x512xf32>)
      -> tensor<1x1x512x128xf16>, tensor<1x1x512xf32>
  return %out, %lse : tensor<1x1x512x128xf16>, tensor<1x1x512xf32>
}
