#include "os/spawn_keeper.h"

#include <ctype.h>
#include <signal.h>

// A shell gives a signal as 128 plus its number, but also remarks on it, which an exit never
// causes. Bash does so only outside its POSIX mode. The traps keep it alive, and do not pass on;
// an empty line says that the program's process is rid of them.
static const char SCRIPT[] = "trap : HUP INT QUIT TERM USR1 USR2 ALRM; "
                             "[ -z \"$BASH_VERSION\" ] || set +o posix; "
                             "(eval \"set -- $SYNAPSYS_PREFIX \\\"\\$@\\\"\"; "
                             "unset SYNAPSYS_PREFIX; echo >&2; exec \"$@\" 2>&5 5>&-); "
                             "echo \"=$?\" >&2";

enum { SHELL_SIGNAL_BASE = 128 };

static void add_pointer(Buffer *list, const char *pointer) {
  buffer_add(list, (Text){(const char *)&pointer, sizeof pointer});
}

static bool is_odd(const char *variable) {
  const char *end = variable;
  while (isalnum((unsigned char)*end) || *end == '_') end++;
  return strchr(variable, '=') && (*end != '=' || isdigit((unsigned char)*variable));
}

static void add_quoted(Buffer *text, const char *word) {
  buffer_add(text, TEXT(" '"));
  for (; *word; word++) buffer_add(text, *word == '\'' ? TEXT("'\\''") : (Text){word, 1});
  buffer_add(text, TEXT("'"));
}

// Some shells drop a variable such as `log.level`, so `env` has to put it back. Its value travels
// in a variable too, since anyone can read the keeper's arguments.
static void write_prefix(Buffer *prefix, char **variables) {
  buffer_add(prefix, TEXT("SYNAPSYS_PREFIX="));
  size_t empty = prefix->size;
  for (; *variables; variables++) {
    if (!is_odd(*variables)) continue;
    if (prefix->size == empty) buffer_add(prefix, TEXT("/usr/bin/env --"));
    add_quoted(prefix, *variables);
  }
  buffer_add(prefix, (Text){"", 1});
}

bool keeper_call_init(KeeperCall *call, char **words, char **variables) {
  static const char *const shell[] = {"sh", "-c", SCRIPT, "sh"};
  *call = (KeeperCall){0};
  buffer_add(&call->words, (Text){(const char *)shell, sizeof shell});
  for (; *words; words++) add_pointer(&call->words, *words);
  add_pointer(&call->words, NULL);

  write_prefix(&call->prefix, variables);
  for (; *variables; variables++) add_pointer(&call->variables, *variables);
  add_pointer(&call->variables, call->prefix.data);
  add_pointer(&call->variables, NULL);
  return !call->words.failed && !call->variables.failed && !call->prefix.failed;
}

void keeper_call_free(KeeperCall *call) {
  buffer_free(&call->words);
  buffer_free(&call->variables);
  buffer_free(&call->prefix);
}

bool keeper_read(Text report, int *outcome) {
  size_t start = report.size;
  while (start > 0 && report.data[start - 1] != '=') start--;
  if (start == 0) return false;
  int code = 0;
  for (size_t at = start; at < report.size && isdigit((unsigned char)report.data[at]); at++)
    code = (10 * code + (report.data[at] - '0')) % 1000;
  int number = code - SHELL_SIGNAL_BASE;
  bool remarked = start > 2, never_remarked = number == SIGINT || number == SIGPIPE;
  *outcome = number > 0 && (remarked || never_remarked) ? -number : code;
  return true;
}
