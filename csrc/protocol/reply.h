// Reads Core's reply to a heartbeat.
#pragma once

#include "base/buffer.h"
#include "protocol/process.h"

enum { REPLY_MAX_BYTES = 32 << 20 };

typedef void CommandSink(void *context, Text process_name, Command command);

// Hands over each well-formed entry. Returns NULL, or why the reply is unreadable, in which case
// the entries seen so far must not be applied.
const char *reply_read(Text reply, CommandSink *sink, void *context);
