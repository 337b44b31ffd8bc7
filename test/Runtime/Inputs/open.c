// Opens each argument and says what came of it. An argument "a=b" first renames
// a to b, while all earlier modules are still open.

#include "testing.h"

#include <string.h>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    char *path = argv[i], *equals = strchr(path, '=');
    if (equals) {
      *equals = 0;
      rename(path, equals + 1);
      path = equals + 1;
    }
    AttnModule *module = NULL;
    AttnError *error = attnModuleOpen(path, &module);
    report(module ? attnModuleTarget(module, 0) : "refused", error);
  }
}
