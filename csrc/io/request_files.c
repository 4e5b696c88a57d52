#include "io/request_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/descriptor.h"

// Fewer, larger reads from the connection.
#define STREAM_BUFFER_BYTES (128L << 10)

#define NOT_REGULAR "it is not a regular file"

static bool fail(const RequestFiles *files, const char *verb, const char *path, const char *why) {
  Failure *failure = files->failure;
  failure->cause = "file";
  snprintf(failure->message, sizeof failure->message, "cannot %s %.256s: %s", verb, path, why);
  return false;
}

static bool fail_to_read(const RequestFiles *files, const char *why) {
  return fail(files, "read", files->source_path, why);
}

static bool fail_to_write(const RequestFiles *files) {
  return fail(files, "write", files->target_path, errno == EINVAL ? NOT_REGULAR : strerror(errno));
}

static size_t read_source(char *data, size_t size, size_t count, void *context) {
  RequestFiles *files = context;
  size_t left = (size_t)(files->source_size - files->source_offset);
  if (left == 0) return 0;
  size *= count;
  ssize_t got = pread(files->source, data, size < left ? size : left, files->source_offset);
  if (got <= 0) {
    fail_to_read(files, got < 0 ? strerror(errno) : "it shrank while it was being sent");
    return CURL_READFUNC_ABORT;
  }
  files->source_offset += got;
  return (size_t)got;
}

static int seek_source(void *context, curl_off_t offset, int origin) {
  ((RequestFiles *)context)->source_offset = offset;
  return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

// Without O_NONBLOCK, a FIFO would hold the thread before it could be refused.
static bool open_source(RequestFiles *files) {
  int source = descriptor_above_stdio(open(files->source_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat file;
  if (source >= 0) files->source = source;
  if (source < 0 || fstat(source, &file) != 0) return fail_to_read(files, strerror(errno));
  if (!S_ISREG(file.st_mode)) return fail_to_read(files, NOT_REGULAR);
  files->source_size = file.st_size;
  CURL *easy = files->transfer->easy;
  curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)file.st_size);
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_source);
  curl_easy_setopt(easy, CURLOPT_READDATA, files);
  curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_source);
  curl_easy_setopt(easy, CURLOPT_SEEKDATA, files);
  return true;
}

static bool is_success(const Transfer *transfer) {
  long status = 0;
  curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
  return status / 100 == 2;
}

static size_t write_target(char *data, size_t size, size_t count, void *context) {
  RequestFiles *files = context;
  Transfer *transfer = files->transfer;
  Text bytes = {data, size * count};
  if (!is_success(transfer)) return transfer_receive(transfer, bytes);
  transfer->reply_too_large = bytes.size > files->room;
  if (transfer->reply_too_large) return 0;
  files->room -= bytes.size;
  return draft_write(&files->target, bytes) || fail_to_write(files) ? bytes.size : 0;
}

static bool open_target(RequestFiles *files) {
  CURL *easy = files->transfer->easy;
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, write_target);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, files);
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, STREAM_BUFFER_BYTES);
  return draft_open(&files->target, files->target_path) || fail_to_write(files);
}

bool request_files_open(RequestFiles *files, Transfer *transfer, Failure *failure) {
  files->transfer = transfer;
  files->failure = failure;
  return (!files->source_path || open_source(files)) && (!files->target_path || open_target(files));
}

bool request_files_keep(RequestFiles *files) {
  return !files->target_path || !is_success(files->transfer) || draft_publish(&files->target) ||
         fail_to_write(files);
}

void request_files_close(RequestFiles *files) {
  if (files->source) close(files->source);
  draft_close(&files->target);
  free(files->source_path);
  free(files->target_path);
  *files = (RequestFiles){0};
}
