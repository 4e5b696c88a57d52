// The credentials that the SDK holds, and their removal from text. The whole program shares one
// list, because any body can print any of them. Any thread may call these, under any lock.
#pragma once

#include "base/buffer.h"

// Anything shorter is no secret, and hiding it would only garble text.
enum { SHORTEST_SECRET = 4, LONGEST_SECRET = 8192 };

typedef struct Secret Secret;

// NULL without memory. Each call needs one secrets_release.
Secret *secrets_add(Text text);
void secrets_release(Secret *secret);

// Returns the text itself if it holds neither a secret nor `also`. Otherwise returns a copy, made
// in `scratch`, with "[token]" for each; or NULL data without memory.
Text secrets_mask(Text text, Text also, Buffer *scratch);

// The largest size, up to the one given, at which the text can be cut without splitting a secret.
size_t secrets_safe_cut(Text text, size_t size);
