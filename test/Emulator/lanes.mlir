// Forms of instructions that no attention kernel has, against the manual's
// definitions. The script puts each in the place of the math.ctpop below.

// RUN: %python %S/Inputs/lanes.py %s %t

#each = affine_map<(i) -> (i)>

func.func @apply(%bits: tensor<4096xi32>) -> tensor<4096xi32> {
  %empty = tensor.empty() : tensor<4096xi32>
  %results = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%bits : tensor<4096xi32>) outs(%empty : tensor<4096xi32>) {
  ^bb0(%x: i32, %unused: i32):
    %y = math.ctpop %x : i32
    linalg.yield %y : i32
  } -> tensor<4096xi32>
  return %results : tensor<4096xi32>
}
