#pragma once

#include <stddef.h>

// Frees a block of malloc's, and gives its pages back to the system. By itself malloc would keep
// them for as long as anything newer is in use.
void pages_free(void *block, size_t size);
