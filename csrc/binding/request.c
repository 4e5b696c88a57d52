// A body's HTTP request, from a Lua table to a wait and back.
#include "io/request.h"
#include "binding/wait.h"

enum { MAX_HEADER_BYTES = 256 << 10 };

static int push_response(lua_State *L, Wait *wait) {
  const Request *request = (Request *)wait;
  if (request->failure.cause) return push_failure(L, request->failure.message);
  lua_pushinteger(L, request->transfer.status);
  push_text(L, buffer_text(&request->headers));
  push_text(L, buffer_text(&request->transfer.reply));
  return 3;
}

// A status line begins each reply, interim ones and a proxy's too; only the last is kept.
static size_t receive_header(char *data, size_t size, size_t count, void *context) {
  Buffer *headers = context;
  size *= count;
  if (size > 5 && memcmp(data, "HTTP/", 5) == 0)
    headers->size = 0;
  else
    buffer_add(headers, (Text){data, size});
  return headers->failed || headers->size > MAX_HEADER_BYTES ? 0 : size;
}

static void set_method_and_body(lua_State *L, int spec, Transfer *transfer) {
  const char *method = string_field(L, spec, "method");
  lua_getfield(L, spec, "body");
  if (lua_type(L, -1) == LUA_TSTRING) {
    Text body = check_text(L, -1);
    TRANSFER_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    TRANSFER_SET(transfer, CURLOPT_COPYPOSTFIELDS, body.data);
  }
  lua_pop(L, 1);
  TRANSFER_SET(transfer, CURLOPT_CUSTOMREQUEST, method);
  if (method && strcmp(method, "HEAD") == 0) TRANSFER_SET(transfer, CURLOPT_NOBODY, 1L);
  if (!boolean_field(L, spec, "replayable")) transfer_never_replay(transfer);
}

// Further argument: the HTTP options, with url, method, header_lines, body, max_bytes, replayable.
int wait_request(lua_State *L) {
  enum { SPEC = 3 };
  HttpOptions options = check_http_options(L, SPEC);
  Request *request = (Request *)new_wait(L, &REQUEST_KIND, push_response);
  int result = lua_gettop(L);
  Transfer *transfer = &request->transfer;
  transfer_open(transfer, string_field(L, SPEC, "url"), &options,
                (size_t)number_field(L, SPEC, "max_bytes"));
  TRANSFER_SET(transfer, CURLOPT_HEADERFUNCTION, receive_header);
  TRANSFER_SET(transfer, CURLOPT_HEADERDATA, &request->headers);
  set_method_and_body(L, SPEC, transfer);
  lua_getfield(L, SPEC, "header_lines");
  luaL_checktype(L, -1, LUA_TTABLE);
  for (int i = 1; lua_rawgeti(L, -1, i), lua_isstring(L, -1); i++, lua_pop(L, 1))
    transfer_add_header(transfer, lua_tostring(L, -1));
  lua_settop(L, result);
  if (transfer->broken) return push_failure(L, "libcurl refused the request, or ran out of memory");
  return submit_wait(L);
}
