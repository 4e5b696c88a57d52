#include "json/skim.h"

#include "json/read.h"
#include "json/scan.h"

// \b becomes \u0008, 16 digits can become 17, and 1e18 is spelled out.
enum { ESCAPE_GROWTH = 4, FRACTION_GROWTH = 2, EXPONENT_GROWTH = 24 };

typedef struct {
  Scan scan;
  Text member;
  JsonSkim found;
  const char *problem; // if there is more to say than that a character was unexpected
} Skimmer;

static bool skim_value(Skimmer *skimmer, int depth);

static bool refuse(Skimmer *skimmer, const char *problem) {
  skimmer->problem = problem;
  return false;
}

static inline void skip_space(Skimmer *skimmer) {
  Scan *scan = &skimmer->scan;
  while (scan->at < scan->end && *scan->at <= ' ' && skip_one_of(scan, " \n\r\t")) {
    skimmer->found.least--;
    skimmer->found.most--;
  }
}

static inline bool skip_mark(Skimmer *skimmer, char mark) {
  skip_space(skimmer);
  return skip_word(&skimmer->scan, (Text){&mark, 1});
}

// Starts after the backslash.
static bool skip_escape(Scan *scan) {
  if (!skip_word(scan, TEXT("u"))) return skip_one_of(scan, "\"\\/bfnrt");
  for (int digit = 0; digit < 4; digit++)
    if (!skip_one_of(scan, "0123456789abcdefABCDEF")) return false;
  return true;
}

// Starts after the opening quote.
static bool skim_string(Skimmer *skimmer) {
  Scan inside = skimmer->scan;
  const char *problem = skip_string(&skimmer->scan);
  if (problem) return refuse(skimmer, problem);
  inside.end = skimmer->scan.at - 1;
  while (skimmer->scan.saw_escape &&
         (inside.at = memchr(inside.at, '\\', (size_t)(inside.end - inside.at)))) {
    const char *letter = ++inside.at;
    if (!skip_escape(&inside)) return refuse(skimmer, "an invalid escape in a string");
    if (*letter == 'b' || *letter == 'f') skimmer->found.most += ESCAPE_GROWTH;
    skimmer->found.least -= (size_t)(inside.at - letter);
  }
  return true;
}

static bool skim_number(Skimmer *skimmer) {
  const char *first = skimmer->scan.at;
  bool wide;
  if (!skip_number(&skimmer->scan, &wide)) return false;
  size_t size = (size_t)(skimmer->scan.at - first), growth = 0;
  for (size_t i = 0; i < size; i++) {
    if (first[i] == '.') growth += FRACTION_GROWTH;
    if (first[i] > '9') growth += EXPONENT_GROWTH;
  }
  skimmer->found.most += growth;
  // 1.000 and -0 come out as one digit.
  if (growth > 0 || (*first == '-' && first[1] == '0')) skimmer->found.least -= size - 1;
  return true;
}

static bool skim_member(Skimmer *skimmer, int depth) {
  Scan *scan = &skimmer->scan;
  if (!skip_mark(skimmer, '"')) return false;
  const char *name = scan->at;
  if (!skim_string(skimmer)) return false;
  if (scan->saw_nul) return refuse(skimmer, "\\u0000 in a key");
  Text key = {name, (size_t)(scan->at - 1 - name)};
  if (!skip_mark(skimmer, ':')) return false;
  skip_space(skimmer);
  const char *value = scan->at;
  if (!skim_value(skimmer, depth)) return false;
  if (depth == 1 && (*value == '{' || *value == '[') && text_equals(key, skimmer->member))
    skimmer->found.contents = (Text){value + 1, (size_t)(scan->at - value) - 2};
  return true;
}

// Starts after the opening bracket.
static bool skim_items(Skimmer *skimmer, int depth, char closing) {
  if (depth > JSON_MAX_DEPTH) return refuse(skimmer, "nesting too deep");
  if (skip_mark(skimmer, closing)) return true;
  do {
    if (!(closing == '}' ? skim_member(skimmer, depth) : skim_value(skimmer, depth))) return false;
  } while (skip_mark(skimmer, ','));
  return skip_mark(skimmer, closing);
}

static bool skim_value(Skimmer *skimmer, int depth) {
  Scan *scan = &skimmer->scan;
  if (skip_mark(skimmer, '"')) return skim_string(skimmer);
  if (skip_word(scan, TEXT("{"))) return skim_items(skimmer, depth + 1, '}');
  if (skip_word(scan, TEXT("["))) return skim_items(skimmer, depth + 1, ']');
  return skip_literal(scan) || skim_number(skimmer);
}

const char *json_skim(Text text, Text member, JsonSkim *skim) {
  Skimmer skimmer = {.scan = {.at = text.data, .end = text.data + text.size},
                     .member = member,
                     .found = {.least = text.size, .most = text.size}};
  bool complete = skip_mark(&skimmer, '{') && skim_items(&skimmer, 1, '}');
  if (complete) skip_space(&skimmer);
  *skim = skimmer.found;
  skim->offset = (size_t)(skimmer.scan.at - text.data);
  if (skimmer.problem) return skimmer.problem;
  if (skim->offset < text.size) return "an unexpected character";
  return complete ? NULL : "an unexpected end";
}
