// The files that a request streams its body from and its response to.
#pragma once

#include "http/transfer.h"
#include "os/draft.h"

// Zeroed at first. The paths are absolute, or NULL, and are freed with it.
typedef struct {
  char *source_path, *target_path;
  uint64_t room; // how many more bytes the target may take

  Transfer *transfer;
  Failure *failure;
  int source; // 0 unless it is open
  int64_t source_size, source_offset;
  Draft target;
} RequestFiles;

// The two that return false then fill in the failure, as a file's error in between does.

// Just before the transfer is sent. Only a 2xx response goes to the target.
bool request_files_open(RequestFiles *files, Transfer *transfer, Failure *failure);

// After a whole response.
bool request_files_keep(RequestFiles *files);

void request_files_close(RequestFiles *files);
