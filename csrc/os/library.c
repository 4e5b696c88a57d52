#include "os/library.h"

#include <dlfcn.h>

void library_pin(void) {
  static const char inside = 0;
  Dl_info info;
  if (!dladdr(&inside, &info)) return;
  // This fails where the code is part of the program itself, which stays loaded anyway.
  if (!dlopen(info.dli_fname, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();
}
