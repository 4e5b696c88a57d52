// Makes descriptors that the host's children do not inherit, and that never take the number of a
// standard stream. A failure gives -1 or false, with errno set and nothing left open.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef enum { MAY_BLOCK, NEVER_BLOCKS } Blocking;

int descriptor_socket(int family, int type, int protocol, Blocking blocking);
bool descriptor_socket_pair(int ends[2], Blocking blocking);

// The connection never blocks.
int descriptor_accept(int listener);

// Both ends block, as a child expects of its own. Call descriptor_unblock on the one that is kept.
bool descriptor_pipe(int ends[2]);

// Besides, writing to it from a thread of thread_start's then never raises SIGPIPE.
bool descriptor_unblock(int descriptor);

// Writes to a socket that never blocks, from any thread or signal handler, without SIGPIPE.
ssize_t descriptor_send(int socket, const void *bytes, size_t size);

// If the host has closed a standard stream, a new descriptor takes its number and would receive
// the host's output. Returns one that cannot, or -1; the one given is used up either way.
int descriptor_above_stdio(int descriptor);

// Closes it and keeps errno, for the way out of a failure. Returns -1.
int descriptor_abandon(int descriptor);

// Waits for the poll events, for at most `seconds`. An error or a hang-up counts as ready.
bool descriptor_wait(int descriptor, short events, double seconds);

// Whether it is closed, or is a pipe or socket whose reader has gone.
bool descriptor_is_broken(int descriptor);
