// Rings deeper than the table of schedules asks for, over several laps.

// RUN: %check_everywhere

!tokens = tensor<1x2x600x64xbf16>
!list = tensor<1x2x5x7xi16>

// CPU: three_stages(
// GPU-DAG: three_stages_online{{ +sm_[^ ]+ +[0-9]+x32}}
func.func @three_stages(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %empty = tensor.empty() : !tokens
  %out = attn.dense ins(%q, %k, %v : !tokens, !tokens, !tokens) causal
      outs(%empty : !tokens) {tile.schedule = {keys = 32, key_stages = 3}} -> !tokens
  return %out : !tokens
}

// CPU: two_stages_of_a_table(
// GPU-DAG: two_stages_of_a_table_online{{ +sm_[^ ]+ +128x32}}
func.func @two_stages_of_a_table(%q: !tokens, %k: !tokens, %v: !tokens) -> (!tokens, !list) {
  %empty = tensor.empty() : !tokens
  %emptyList = tensor.empty() : !list
  %threshold = arith.constant 1.75 : f32
  %out, %list = attn.skip_list ins(%q, %k, %v : !tokens, !tokens, !tokens)
      threshold(%threshold : f32) outs(%empty, %emptyList : !tokens, !list)
      {tile.schedule = {keys = 32, key_stages = 2}} -> !tokens, !list
  return %out, %list : !tokens, !list
}
