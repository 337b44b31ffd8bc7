// Gives attnCompile options that no tool does.

#include "attn-c/Compiler.h"
#include "testing.h"

#include <string.h>

static void compile(const char *what, const AttnCompileOptions *options) {
  const char *source = "func.func @same(%x: tensor<4xf32>) -> tensor<4xf32> {"
                       "  return %x : tensor<4xf32>"
                       "}";
  AttnArtifact *artifact = NULL;
  report(what, attnCompile(source, strlen(source), options, &artifact));
  attnArtifactDestroy(artifact);
}

int main(void) {
  struct {
    AttnCompileOptions options;
    int64_t added;
  } later = {{.size = sizeof later, .target = "cpu"}, 0};
  compile("longer struct", &later.options);
  later.added = 1;
  compile("unknown field", &later.options);

  AttnCompileOptions unnamed = {
      .size = sizeof unnamed, .target = "cpu,sm_89", .symbol = ""};
  compile("empty symbol", &unnamed);
}
