#include "json/write.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "json/plain.h"

static void add_escape(Buffer *out, unsigned char byte) {
  static const char short_forms[128] = {
      ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
  static const char hex[] = "0123456789abcdef";
  char escape[] = {'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]};
  if (short_forms[byte]) escape[1] = short_forms[byte];
  buffer_add(out, (Text){escape, short_forms[byte] ? 2 : sizeof escape});
}

bool json_add_escaped(Buffer *out, Text text) {
  const char *at = text.data, *end = at + text.size, *unwritten = at;
  bool valid = true;
  while (at < end) {
    if (json_is_plain((unsigned char)*at)) at = json_skip_plain(at, end);
    if (at == end) break;

    uint32_t character;
    size_t size = utf8_read((Text){at, (size_t)(end - at)}, &character);
    if (character < 0x80 || character == UTF8_INVALID) {
      buffer_add(out, (Text){unwritten, (size_t)(at - unwritten)});
      unwritten = at + size;
      if (character == UTF8_INVALID) {
        buffer_add(out, TEXT("\xEF\xBF\xBD"));
        valid = false;
      } else {
        add_escape(out, (unsigned char)character);
      }
    }
    at = size == 2 ? json_skip_alphabetic(at + size, end) : at + size;
  }
  buffer_add(out, (Text){unwritten, (size_t)(end - unwritten)});
  return valid;
}

bool json_add_string(Buffer *out, Text text) {
  buffer_add(out, TEXT("\""));
  bool valid = json_add_escaped(out, text);
  buffer_add(out, TEXT("\""));
  return valid;
}

void json_add_double(Buffer *out, double value) {
  if (fabs(value) < 0x1p63 && value == (double)(int64_t)value) {
    buffer_add_int(out, (int64_t)value);
    return;
  }
  char digits[40];
  for (int precision = 15; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (strtod(digits, NULL) == value) break;
  }
  // The host's locale may spell the decimal point otherwise.
  size_t whole = strspn(digits, "-+0123456789e");
  buffer_add(out, (Text){digits, whole});
  if (digits[whole] == '\0') return;
  buffer_add(out, TEXT("."));
  buffer_add(out, text_of(digits + whole + strcspn(digits + whole, "0123456789")));
}
