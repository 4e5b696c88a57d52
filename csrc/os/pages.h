#pragma once

#include <stddef.h>

// malloc, for a block that is about to be filled. Faulting in its pages one by one would add a
// tenth to the cost of a captured line.
void *pages_allocate(size_t size);

// Frees a block of malloc's, and gives its pages back to the system. By itself malloc would keep
// them for as long as anything newer is in use.
void pages_free(void *block, size_t size);
