// Checks a JSON object without building it, and finds one of its members.
#pragma once

#include "base/buffer.h"

typedef struct {
  Text contents;      // between the brackets of that member, if it is an array or an object
  size_t least, most; // bounds of the size once read and written again; a repeated key counts twice
  size_t offset;      // where skimming stopped
} JsonSkim;

// Accepts exactly the objects that the strict reader does. Returns NULL, or what is wrong.
const char *json_skim(Text text, Text member, JsonSkim *skim);
