// Runs HTTP transfers on a reactor. They share its connections, name lookups, CA store and TLS
// sessions, and nothing with another sender's. While the reactor runs, only its thread may use it.
#pragma once

#include "http/lookups.h"
#include "http/transfer.h"
#include "io/reactor.h"

typedef struct {
  Reactor *reactor;
  long kept_connections; // may be changed before the first transfer

  CURLM *multi; // these two are made when first needed
  CURLSH *sessions;
  Lookups lookups;
  List sockets;
  List waiting, transfers; // the active ones: those that libcurl has yet to see, and the rest
  Timer admission, timeout;
} Sender;

void sender_init(Sender *sender, Reactor *reactor);

// Optional, before the thread starts: takes now what the first transfer would. False without
// memory.
bool sender_open(Sender *sender);

// The transfer is `active` until its `done` is called, which is never before this returns.
void sender_send(Sender *sender, Transfer *transfer);

// `done` is not called. Does nothing to a transfer that is not active.
void sender_abort(Sender *sender, Transfer *transfer);

// Closes the connections, once the owner has no active transfer. It may be used again.
void sender_close(Sender *sender);
