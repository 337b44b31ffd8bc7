func.func @bf16(%x: tensor<?x?x?xbf16>) -> tensor<?x?x?xbf16> { return %x : tensor<?x?x?xbf16> }
func.func @f16(%x: tensor<?x?x?xf16>) -> tensor<?x?x?xf16> { return %x : tensor<?x?x?xf16> }
func.func @f32(%x: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> { return %x : tensor<?x?x?xf32> }
func.func @i16(%x: tensor<?x?x?xi16>) -> tensor<?x?x?xi16> { return %x : tensor<?x?x?xi16> }
func.func @i1(%x: tensor<?x?x?xi1>) -> tensor<?x?x?xi1> { return %x : tensor<?x?x?xi1> }
