// A window on a grid that is large enough for the target's own tiles.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 128xbf16
// RUN: %fits %s sm_100a 64xbf16 128xbf16

!t = tensor<1x2x30720x128xbf16>
func.func @large_window(%q: !t, %k: !t, %v: !t) -> !t {
  %frames = arith.constant 16 : index
  %rows = arith.constant 40 : index
  %columns = arith.constant 48 : index
  %o = tensor.empty() : !t
  %out = attn.neighborhood ins(%q, %k, %v : !t, !t, !t) grid(%frames, %rows, %columns)
      kernel [12, 24, 24] stride [4, 8, 8] outs(%o : !t) -> !t
  return %out : !t
}
