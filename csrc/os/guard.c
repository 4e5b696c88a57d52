#include "os/guard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/backend.h"

bool lifeline_open(Lifeline *lifeline) {
  *lifeline = LIFELINE_CLOSED;
  return (lifeline->reader = unshared_pipe(&lifeline->writer)) >= 0;
}

static void close_ends(Lifeline *lifeline) {
  if (lifeline->reader >= 0) close(lifeline->reader);
  unshared_close(&lifeline->writer);
  *lifeline = LIFELINE_CLOSED;
}

bool group_is_empty(pid_t leader) {
  // A host that is a container's first process inherits the orphans, and nobody else reaps them.
  while (waitpid(-leader, NULL, WNOHANG) > 0) continue;
  return kill(-leader, 0) != 0;
}

#if OS_LINUX

// Whichever end closes first, the kernel tells the other end's owner, with the signal of our
// choice.
bool lifeline_tie(Lifeline *lifeline, pid_t group) {
  for (int i = 0; i < 2; i++) {
    int end = i == 0 ? lifeline->reader : lifeline->writer.descriptor;
    if (fcntl(end, F_SETOWN, -group) != 0) return errno == ESRCH; // it has come and gone
    if (fcntl(end, F_SETSIG, SIGKILL) != 0 || fcntl(end, F_SETFL, O_ASYNC) != 0) return false;
  }
  return true;
}

void lifeline_close(Lifeline *lifeline) {
  if (lifeline->reader < 0) return;
  fcntl(lifeline->reader, F_SETOWN, 0);
  fcntl(lifeline->writer.descriptor, F_SETOWN, 0);
  close_ends(lifeline);
}

// The kernel's letter for it. One that has gone counts as a zombie, which still answers a signal
// for as long as its new parent neglects it.
static char state_of(pid_t pid) {
  char text[128];
  snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT ? 'Z' : '?';
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[size > 0 ? size : 0] = '\0';
  const char *name_end = strrchr(text, ')');
  if (!name_end || !name_end[1]) return 'Z';
  return name_end[2];
}

// The session's next live member in a listing of /proc, or 0.
static pid_t next_member(DIR *listing, pid_t leader) {
  for (const struct dirent *entry; (entry = readdir(listing));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
    if (pid > 0 && getsid(pid) == leader && state_of(pid) != 'Z') return pid;
  }
  return 0;
}

// Counts the session's live members other than `spared`, and signals those outside `spared_group`.
static int signal_session(pid_t leader, int signal, pid_t spared, pid_t spared_group) {
  DIR *listing = opendir("/proc");
  if (!listing) return -1;
  int count = 0;
  for (pid_t pid; (pid = next_member(listing, leader));)
    count += pid != spared && kill(pid, getpgid(pid) == spared_group ? 0 : signal) == 0;
  closedir(listing);
  return count;
}

// One that has only just been forked is still at work, and is yet to be given its pipe.
static bool may_be_finishing(pid_t pid) {
  char path[64], state = state_of(pid);
  struct stat input;
  snprintf(path, sizeof path, "/proc/%d/fd/0", (int)pid);
  return state == 'R' || state == 'D' || (stat(path, &input) == 0 && S_ISFIFO(input.st_mode));
}

bool family_may_be_finishing(pid_t leader) {
  DIR *listing = opendir("/proc");
  if (!listing) return kill(-leader, 0) == 0;
  bool found = false;
  for (pid_t pid; !found && (pid = next_member(listing, leader));) found = may_be_finishing(pid);
  closedir(listing);
  return found;
}

bool family_signal(pid_t leader, int signal) {
  bool has_group = kill(-leader, signal) == 0;
  int count = signal_session(leader, signal, 0, leader);
  return count < 0 ? has_group : count > 0;
}

bool family_kill_followers(pid_t leader) {
  return signal_session(leader, SIGKILL, leader, 0) > 0;
}

#else

// A shell waits on the pipe. A line dismisses it, and the pipe's end without one is the host's.
bool lifeline_tie(Lifeline *lifeline, pid_t group) {
  char script[64];
  snprintf(script, sizeof script, "read _ || kill -s KILL -- -%d", (int)group);
  Launch launch = {
      .words = (char *[]){"/bin/sh", "-c", script, NULL},
      .variables = (char *[]){NULL},
      .descriptors = {lifeline->reader, SPAWN_NOTHING, SPAWN_NOTHING, SPAWN_NOTHING, SPAWN_NOTHING},
  };
  Buffer problem = {0};
  bool started = spawn(&lifeline->watcher, &launch, &problem);
  buffer_free(&problem);
  if (started) spawn_free(&lifeline->watcher);
  if (!started) errno = EAGAIN;
  return started;
}

void lifeline_close(Lifeline *lifeline) {
  // The host's own copy of the reading end keeps this from raising SIGPIPE.
  if (lifeline->watcher.leader && write(lifeline->writer.descriptor, "\n", 1) == 1)
    while (waitpid(lifeline->watcher.leader, NULL, 0) < 0 && errno == EINTR) continue;
  close_ends(lifeline);
}

bool family_signal(pid_t leader, int signal) {
  return kill(-leader, signal) == 0;
}

bool family_may_be_finishing(pid_t leader) {
  return family_signal(leader, 0);
}

bool family_kill_followers(pid_t leader) {
  (void)leader;
  return false;
}

#endif
