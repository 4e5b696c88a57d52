// Checks a JSON object without building it, and finds one of its members.
#pragma once

#include "json/read.h"

typedef struct {
  Text contents;      // between the brackets of that member, if it is an array or an object
  size_t least, most; // bounds of the size once read and written again; a repeated key counts twice
} JsonSkim;

// Reads the whole text. The result holds only if the reader has then met no problem.
JsonSkim json_skim(JsonReader *reader, Text member);
