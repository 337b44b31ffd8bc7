// Forms of instructions that no attention kernel has, against the manual's
// definitions. The script puts each in the place of the math.ctpop below.

// RUN: %python %S/Inputs/lanes.py %s %t

#each = affine_map<(i) -> (i)>

func.func @apply(%bits: tensor<4096xi32>) -> tensor<4096xi32> {
  %empty = tensor.empty() : tensor<4096xi32>
  %results = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]}
      outs(%empty : tensor<4096xi32>) {
  ^bb0(%unused: i32):
    // A thread would take a run of elements of an operand.
    %i = linalg.index 0 : index
    %x = tensor.extract %bits[%i] : tensor<4096xi32>
    %y = math.ctpop %x : i32
    linalg.yield %y : i32
  } -> tensor<4096xi32>
  return %results : tensor<4096xi32>
}
