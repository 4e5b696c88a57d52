// A file that is written beside another, and takes its place only when it is whole. On Linux it has
// no name until then, so not even a killed process leaves it behind.
#pragma once

#include "base/buffer.h"

typedef struct {
  int descriptor;
  char *target; // NULL unless the draft is open
  char *name;   // its own, beside the target
  bool named;
} Draft;

// These set errno when they fail. A draft is zeroed before it is opened, and closed whatever
// happens.

// A link is followed, and an old file's owner and permissions are kept. Anything but a regular
// file is refused, with EISDIR or EINVAL.
bool draft_open(Draft *draft, const char *path);
bool draft_write(Draft *draft, Text bytes);
bool draft_publish(Draft *draft);

// Throws it away, unless it has been published.
void draft_close(Draft *draft);
