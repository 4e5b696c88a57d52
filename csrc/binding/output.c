// Copies the arguments of print and write into a run's log.
#include <stdio.h>

#include "binding/run.h"

// Leaves the values from `first` up as text, so that each __tostring is called once, and before
// any of the line is written in case it raises or prints.
void copy_print(lua_State *L, Run *run, int tostring, int first, int last) {
  Lines *lines = &run->streams[STREAM_STDOUT];
  Text only;
  if (first == last && run->captured && (only.data = lua_tolstring(L, first, &only.size))) {
    lines_write(lines, only, true);
    return;
  }
  for (int i = first; i <= last; i++) {
    if (lua_isstring(L, i)) continue;
    lua_pushvalue(L, tostring);
    lua_pushvalue(L, i);
    lua_call(L, 1, 1);
    if (!lua_isstring(L, -1)) luaL_error(L, "'tostring' must return a string to 'print'");
    lua_replace(L, i);
  }
  for (int i = first; i < last && run->captured; i++) {
    lines_write(lines, check_text(L, i), false);
    lines_write(lines, TEXT("\t"), false);
  }
  if (run->captured) lines_write(lines, last < first ? TEXT("") : check_text(L, last), true);
}

static bool is_line_feed(lua_State *L, int index) {
  Text text;
  return lua_type(L, index) == LUA_TSTRING && (text.data = lua_tolstring(L, index, &text.size)) &&
         text.size == 1 && text.data[0] == '\n';
}

// Stops where write would raise.
void copy_write(lua_State *L, Run *run, Stream stream, int first, int last) {
  Lines *lines = &run->streams[stream];
  for (int i = first; i <= last && run->captured && lua_isstring(L, i); i++) {
#if LUA_VERSION_NUM > 501 && LUA_VERSION_NUM < 505
    // write shows the float 1.0 as 1, unlike tostring.
    if (lua_type(L, i) == LUA_TNUMBER && !lua_isinteger(L, i)) {
      char digits[48];
      snprintf(digits, sizeof digits, LUA_NUMBER_FMT, lua_tonumber(L, i));
      lines_write(lines, text_of(digits), false);
      continue;
    }
#endif
    // Taken with its line feed, a whole line is not first copied aside.
    bool ends_line = i < last && is_line_feed(L, i + 1);
    lines_write(lines, check_text(L, i), ends_line);
    i += ends_line;
  }
}

// Arguments: whether it is an error, and whole lines that join no unfinished write.
int run_log(lua_State *L) {
  Run *run = check_tagged(L, RUN_TAG);
  Text text = check_text(L, 3);
  if (!run->captured) return 0;
  Lines lines = run_new_lines(run, lua_toboolean(L, 2) ? STREAM_STDERR : STREAM_STDOUT);
  lines_write(&lines, text, true);
  return 0;
}
