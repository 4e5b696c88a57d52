// A body's HTTP request, from a Lua table to a wait and back.
#include "io/request.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "binding/wait.h"

enum { SPEC = WAIT_ARGUMENTS };

static bool is_blank(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\r';
}

static Text trimmed(const char *first, const char *end) {
  while (first < end && is_blank(*first)) first++;
  while (first < end && is_blank(end[-1])) end--;
  return (Text){first, (size_t)(end - first)};
}

// To the table on top. Repeats are joined with commas, except Set-Cookie, whose values hold commas.
static void add_header(lua_State *L, Text name, Text value) {
  push_text(L, name);
  lua_pushvalue(L, -1);
  lua_rawget(L, -3);
  bool repeats = !lua_isnil(L, -1);
  if (repeats)
    lua_pushstring(L, text_equals(name, TEXT("set-cookie")) ? "\n" : ", ");
  else
    lua_pop(L, 1);
  push_text(L, value);
  if (repeats) lua_concat(L, 3);
  lua_rawset(L, -3);
}

// A line that begins with a blank continues the one before it.
static void unfold(Buffer *lines) {
  if (lines->size < 3) return;
  char *last = lines->data + lines->size - 1;
  for (char *end = lines->data + 1; (end = memchr(end, '\n', (size_t)(last - end))); end++) {
    if (end[1] != ' ' && end[1] != '\t') continue;
    *end = ' ';
    if (end[-1] == '\r') end[-1] = ' ';
  }
}

static void push_headers(lua_State *L, Buffer *lines) {
  lua_createtable(L, 0, 8);
  unfold(lines);
  char *line = lines->data;
  for (char *end; line && (end = memchr(line, '\n', lines->size - (size_t)(line - lines->data)));
       line = end + 1) {
    char *colon = line;
    for (; colon < end && *colon != ':'; colon++)
      if (*colon >= 'A' && *colon <= 'Z') *colon += 'a' - 'A';
    if (colon < end) add_header(L, trimmed(line, colon), trimmed(colon + 1, end));
  }
}

static int push_response(lua_State *L, Wait *wait) {
  Request *request = (Request *)wait;
  if (request->failure.cause) return push_failure(L, request->failure.message);
  lua_createtable(L, 0, 4);
  lua_pushinteger(L, request->transfer.status);
  lua_setfield(L, -2, "status");
  push_headers(L, &request->headers);
  lua_setfield(L, -2, "headers");
  push_text(L, buffer_text(&request->transfer.reply));
  lua_setfield(L, -2, "body");
  return 1;
}

static double count_field(lua_State *L, const char *key, double most) {
  return fmin(fmax(number_field(L, SPEC, key), 0), most);
}

static void set_method_and_body(lua_State *L, Transfer *transfer) {
  const char *method = string_field(L, SPEC, "method");
  if (string_field(L, SPEC, "body")) {
    Text body = check_text(L, -1);
    TRANSFER_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    TRANSFER_SET(transfer, CURLOPT_COPYPOSTFIELDS, body.data);
  }
  TRANSFER_SET(transfer, CURLOPT_CUSTOMREQUEST, method);
  if (method && strcmp(method, "HEAD") == 0) TRANSFER_SET(transfer, CURLOPT_NOBODY, 1L);
  if (!boolean_field(L, SPEC, "replayable")) transfer_send_only_once(transfer);
}

static void set_headers(lua_State *L, Transfer *transfer) {
  if (boolean_field(L, SPEC, "unpacks")) TRANSFER_SET(transfer, CURLOPT_ACCEPT_ENCODING, "");
  lua_getfield(L, SPEC, "header_lines");
  luaL_checktype(L, -1, LUA_TTABLE);
  for (int i = 1; lua_rawgeti(L, -1, i), lua_isstring(L, -1); i++, lua_pop(L, 1))
    transfer_add_header(transfer, lua_tostring(L, -1));
}

// The host may change its folder before the request's turn comes.
static void set_path(lua_State *L, const char *key, Transfer *transfer, char **absolute) {
  const char *path = string_field(L, SPEC, key);
  if (!path) return;
  char folder[PATH_MAX];
  if (path[0] != '/' && getcwd(folder, sizeof folder))
    path = lua_pushfstring(L, "%s/%s", folder, path);
  transfer->broken |= !(*absolute = strdup(path));
}

static void set_files(lua_State *L, Request *request) {
  Transfer *transfer = &request->transfer;
  set_path(L, "body_file", transfer, &request->files.source_path);
  set_path(L, "to_file", transfer, &request->files.target_path);
  request->files.room = (uint64_t)count_field(L, "max_file_bytes", 0x1p63);
  long stall_timeout = (long)count_field(L, "stall_timeout", INT_MAX);
  if (stall_timeout == 0) return;
  TRANSFER_SET(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
  TRANSFER_SET(transfer, CURLOPT_LOW_SPEED_TIME, stall_timeout);
}

// Further argument: the table that request.prepare makes.
int wait_request(lua_State *L) {
  HttpOptions options = check_http_options(L, SPEC);
  Request *request = (Request *)new_wait(L, &REQUEST_KIND, push_response);
  int result = lua_gettop(L);
  request_open(request, string_field(L, SPEC, "url"), &options,
               (size_t)count_field(L, "max_bytes", (double)(SIZE_MAX / 2)));
  set_method_and_body(L, &request->transfer);
  set_headers(L, &request->transfer);
  set_files(L, request);
  lua_settop(L, result);
  if (request->transfer.broken)
    return push_failure(L, "libcurl refused the request, or ran out of memory");
  return submit_wait(L);
}
