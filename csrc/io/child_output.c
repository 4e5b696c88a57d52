#include "io/child_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "http/lifetime.h"
#include "os/descriptor.h"
#include "os/spawn.h"

enum { CHUNK_BYTES = 64 << 10, LARGEST_PIPE = 1 << 20 };

static void end_pipe(Output *output) {
  if (output->pipe >= 0) close(output->pipe);
  output->pipe = -1;
}

Text output_read(Output *output, bool all) {
  Buffer *held = &output->held;
  size_t before = held->size;
  while (output->pipe >= 0 && held->size - before < (all ? LARGEST_PIPE : 1)) {
    ssize_t size = buffer_reserve(held, CHUNK_BYTES)
                       ? read(output->pipe, held->data + held->size, CHUNK_BYTES)
                       : 0;
    if (size < 0 && errno == EAGAIN) break;
    if (size > 0)
      held->size += (size_t)size;
    else
      end_pipe(output);
  }
  return (Text){buffer_text(held).data + before, held->size - before};
}

static bool may_block(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode) &&
         (!S_ISCHR(status.st_mode) || isatty(descriptor));
}

// The stream is the host's, so it cannot be made non-blocking; but once poll calls it ready, it
// takes PIPE_BUF bytes. A piece ends with a line if it can, so that children's lines do not mix.
static ssize_t write_piece(int descriptor, Text text) {
  size_t size = text.size;
  if (size > PIPE_BUF) {
    for (size = PIPE_BUF; size > 0 && text.data[size - 1] != '\n';) size--;
    if (size == 0) size = PIPE_BUF;
  }
  static atomic_uint writer; // one at a time; a mutex could stay locked in a fork
  unsigned this_process = atomic_load(&fork_generation) + 1;
  if (atomic_exchange(&writer, this_process) == this_process) return 0;
  ssize_t written =
      descriptor_wait(descriptor, POLLOUT, 0) ? write(descriptor, text.data, size) : 0;
  atomic_store(&writer, 0);
  return written;
}

void output_echo(Output *output) {
  if (!output_is_backed_up(output)) return;
  bool in_pieces = may_block(output->echo);
  while (output->echoed < output->held.size) {
    Text rest = {output->held.data + output->echoed, output->held.size - output->echoed};
    ssize_t written =
        in_pieces ? write_piece(output->echo, rest) : write(output->echo, rest.data, rest.size);
    if (written == 0 || (written < 0 && errno == EAGAIN)) return;
    output->echoed += written < 0 ? rest.size : (size_t)written; // a broken stream loses its copy
  }
  output->held.size = output->echoed = 0;
}

struct pollfd output_watch(const Output *output) {
  if (output_is_backed_up(output)) return (struct pollfd){output->echo, POLLOUT, 0};
  return (struct pollfd){output->pipe, POLLIN, 0};
}

void output_bequeath(Output *output) {
  if (output->pipe < 0 || fcntl(output->pipe, F_SETFL, 0) != 0) return;
  bool has_stream = output->echo >= 0 && !descriptor_is_broken(output->echo);
  Launch launch = {
      .words = (char *[]){"/bin/sh", "-c", "command -p cat <&3 3<&- &", NULL},
      .variables = (char *[]){NULL},
      .descriptors = {SPAWN_NOTHING, has_stream ? output->echo : SPAWN_NOTHING, SPAWN_NOTHING,
                      output->pipe, SPAWN_NOTHING},
  };
  Spawned shell;
  Buffer problem = {0};
  if (spawn(&shell, &launch, &problem))
    while (!spawn_check(&shell)) descriptor_wait(shell.news, POLLIN, 0.001);
  spawn_free(&shell);
  buffer_free(&problem);
  end_pipe(output);
}

void output_close(Output *output) {
  end_pipe(output);
  buffer_free(&output->held);
}
