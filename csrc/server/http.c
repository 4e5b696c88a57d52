// A loopback HTTP listener on libmicrohttpd. It has no thread: Lua is called only inside `run`.
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/list.h"
#include "os/backend.h"
#include "os/descriptor.h"
#include "server/server.h"

#if MHD_VERSION < 0x00097300
#error "The synapsys server needs libmicrohttpd 0.9.73 or later, and this one is older."
#endif

#define LISTENER "synapsys.server.listener"

// Closing on a client that is still sending can cost it the refusal, so a body that is at most
// this far past its limit is read and thrown away first.
static const size_t DISCARD_AT_MOST = (size_t)16 << 20;
static const unsigned IDLE_SECONDS = 120, MOST_CONNECTIONS = 10000;

// Without epoll no one descriptor stands for the connections too. The host then watches the
// listening socket, and steps this often while a connection is open.
enum { HAS_EPOLL = OS_LINUX, STEP_MILLISECONDS = 10 };

// Where `run` has its two callbacks on the stack.
enum { LIMIT_OF = 3, RESPOND = 4 };

typedef struct {
  struct MHD_Daemon *daemon;
  lua_State *caller; // set while `run` is in progress
  List suspended;    // empty outside `run`
} Listener;

typedef struct {
  struct MHD_Connection *connection;
  const char *method, *path;
  size_t limit, received;
  Buffer body;
  struct MHD_Response *response;
  bool answered, was_suspended;
  bool postponed; // the registry holds, under this address, the function that will answer
  Link link;
} Exchange;

static enum MHD_Result add_value(void *state, enum MHD_ValueKind kind, const char *name,
                                 size_t name_size, const char *value, size_t value_size) {
  lua_State *L = state;
  luaL_Buffer key;
  luaL_buffinit(L, &key);
  for (size_t i = 0; i < name_size; i++) // NOLINTNEXTLINE(bugprone-branch-clone): LuaJIT's macro
    luaL_addchar(&key, kind == MHD_HEADER_KIND ? tolower((unsigned char)name[i]) : name[i]);
  luaL_pushresult(&key);
  lua_pushlstring(L, value ? value : "", value_size);
  lua_rawset(L, -3);
  return MHD_YES;
}

static void set_values(lua_State *L, const char *field, const Exchange *exchange,
                       enum MHD_ValueKind kind) {
  lua_newtable(L);
  MHD_get_connection_values_n(exchange->connection, kind, add_value, L);
  lua_setfield(L, -2, field);
}

// An oversized request has no body.
static void push_request(lua_State *L, const Exchange *exchange) {
  lua_createtable(L, 0, 5);
  lua_pushstring(L, exchange->method);
  lua_setfield(L, -2, "method");
  lua_pushstring(L, exchange->path);
  lua_setfield(L, -2, "path");
  set_values(L, "query", exchange, MHD_GET_ARGUMENT_KIND);
  set_values(L, "headers", exchange, MHD_HEADER_KIND);
  if (exchange->received > exchange->limit) return;
  push_text(L, buffer_text(&exchange->body));
  lua_setfield(L, -2, "body");
}

static int ask_limit(lua_State *L) {
  Exchange *exchange = lua_touserdata(L, 1);
  lua_pushstring(L, exchange->path);
  lua_call(L, 1, 1);
  exchange->limit = (size_t)luaL_checknumber(L, -1);
  return 0;
}

static int ask_response(lua_State *L) {
  enum { STATUS = 2, BODY, HEADERS };
  Exchange *exchange = lua_touserdata(L, 1);
  if (exchange->postponed) {
    exchange->postponed = false;
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    lua_rawget(L, LUA_REGISTRYINDEX);
    lua_pushvalue(L, 1);
    lua_pushnil(L);
    lua_rawset(L, LUA_REGISTRYINDEX);
    lua_call(L, 0, 3);
  } else {
    push_request(L, exchange);
    lua_call(L, 1, 3);
  }
  if (lua_isfunction(L, STATUS)) {
    lua_settop(L, STATUS);
    lua_rawset(L, LUA_REGISTRYINDEX);
    exchange->postponed = true;
    return 0;
  }
  unsigned status = (unsigned)luaL_checkinteger(L, STATUS);
  Text body = check_text(L, BODY);
  luaL_checktype(L, HEADERS, LUA_TTABLE);
  exchange->response =
      MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
  if (!exchange->response) return 0;
  for (lua_pushnil(L); lua_next(L, HEADERS); lua_pop(L, 1))
    MHD_add_response_header(exchange->response, luaL_checkstring(L, -2), luaL_checkstring(L, -1));
  exchange->answered = MHD_queue_response(exchange->connection, status, exchange->response);
  return 0;
}

// A Lua error must not unwind through libmicrohttpd.
static bool call_lua(lua_State *L, lua_CFunction ask, int callback, Exchange *exchange) {
  lua_pushcfunction(L, ask);
  lua_pushlightuserdata(L, exchange);
  lua_pushvalue(L, callback);
  if (lua_pcall(L, 2, 0, 0) == 0) return true;
  lua_pop(L, 1);
  return false;
}

static enum MHD_Result answer(lua_State *L, Exchange *exchange) {
  if (exchange->body.failed) return MHD_NO;
  return call_lua(L, ask_response, RESPOND, exchange) && exchange->answered ? MHD_YES : MHD_NO;
}

static enum MHD_Result answer_or_suspend(Listener *listener, Exchange *exchange) {
  enum MHD_Result result = answer(listener->caller, exchange);
  if (!exchange->postponed) return result;
  exchange->was_suspended = true;
  list_append(&listener->suspended, &exchange->link);
  MHD_suspend_connection(exchange->connection);
  return MHD_YES;
}

// Reads on for as long as that brings more such requests. False if there were none.
static bool answer_suspended(Listener *listener) {
  if (list_is_empty(&listener->suspended)) return false;
  const Link *last;
  do {
    last = listener->suspended.previous;
    MHD_run_wait(listener->daemon, 0);
  } while (last != listener->suspended.previous);
  for (Link *link; (link = list_shift(&listener->suspended));) {
    Exchange *exchange = LIST_ITEM(link, Exchange, link);
    if (call_lua(listener->caller, ask_response, RESPOND, exchange) && exchange->postponed)
      list_append(&listener->suspended, link);
    else
      MHD_resume_connection(exchange->connection);
  }
  return true;
}

static enum MHD_Result on_headers(lua_State *L, Exchange *exchange) {
  if (!call_lua(L, ask_limit, LIMIT_OF, exchange)) return MHD_NO;
  struct MHD_Connection *connection = exchange->connection;
  const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
  size_t declared = length ? strtoull(length, NULL, 10) : 0;
  if (declared <= exchange->limit) return MHD_YES;
  exchange->received = exchange->limit + 1;
  bool waits = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Expect");
  return waits || declared - exchange->limit > DISCARD_AT_MOST ? answer(L, exchange) : MHD_YES;
}

static enum MHD_Result on_upload(Exchange *exchange, Text part) {
  exchange->received += part.size;
  if (exchange->received <= exchange->limit) {
    buffer_add(&exchange->body, part);
    return MHD_YES;
  }
  buffer_reset(&exchange->body, 0);
  // The count may have begun at the limit, for a body that was declared too large.
  return exchange->received <= 2 * exchange->limit + DISCARD_AT_MOST + 1 ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *state, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **slot) {
  (void)version;
  lua_State *L = ((Listener *)state)->caller;
  Exchange *exchange = *slot;
  if (!exchange) {
    *slot = exchange = calloc(1, sizeof *exchange);
    if (!exchange) return MHD_NO;
    *exchange = (Exchange){.connection = connection, .method = method, .path = path};
    return on_headers(L, exchange);
  }
  if (exchange->was_suspended) return MHD_NO; // and no answer could be made
  if (*upload_size == 0) return answer_or_suspend(state, exchange);
  Text part = {upload, *upload_size};
  *upload_size = 0;
  return on_upload(exchange, part);
}

static void on_completed(void *state, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode reason) {
  (void)state, (void)connection, (void)reason;
  Exchange *exchange = *slot;
  if (!exchange) return;
  if (exchange->response) MHD_destroy_response(exchange->response);
  buffer_free(&exchange->body);
  free(exchange);
  *slot = NULL;
}

// Returns the socket and updates `port`, or returns -1 with errno set.
static int listen_on_loopback(int *port) {
  int fd = descriptor_socket(AF_INET, SOCK_STREAM, 0, NEVER_BLOCKS);
  if (fd < 0) return -1;
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
      bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
      getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
    *port = ntohs(address.sin_port);
    return fd;
  }
  return descriptor_abandon(fd);
}

// listen(port) -> listener, port, pollfd
static int http_listen(lua_State *L) {
  int port = (int)luaL_checkinteger(L, 1);
  Listener *listener = new_object(L, LISTENER, sizeof *listener);
  list_init(&listener->suspended);
  int fd = listen_on_loopback(&port);
  if (fd < 0) return push_failure(L, strerror(errno));
  listener->daemon = MHD_start_daemon(
      MHD_ALLOW_SUSPEND_RESUME | (HAS_EPOLL ? MHD_USE_EPOLL : MHD_NO_FLAG), 0, NULL, NULL,
      on_request, listener, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
      NULL, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_LIMIT,
      MOST_CONNECTIONS, MHD_OPTION_END);
  if (!listener->daemon) return push_failure(L, "libmicrohttpd did not start");
  lua_pushinteger(L, port);
  lua_pushinteger(L, HAS_EPOLL
                         ? MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd
                         : fd);
  return 3;
}

static Listener *check_idle(lua_State *L) {
  Listener *listener = check_self(L);
  if (listener->caller) luaL_error(L, "[Synapsys] a handler cannot step or close its own server");
  return listener;
}

// run(milliseconds, limit_of(path), respond(request))
// In place of an answer, `respond` may give a function to ask once all that is ready has been read.
static int listener_run(lua_State *L) {
  Listener *listener = check_idle(L);
  int32_t milliseconds = (int32_t)luaL_checkinteger(L, 2);
  if (!listener->daemon) return 0;
  listener->caller = L;
  MHD_run_wait(listener->daemon, milliseconds);
  if (answer_suspended(listener)) {
    MHD_run_wait(listener->daemon, 0); // sends those answers, and may read further requests
    answer_suspended(listener);
  }
  listener->caller = NULL;
  return 0;
}

static bool next_step(struct MHD_Daemon *daemon, MHD_UNSIGNED_LONG_LONG *milliseconds) {
  if (HAS_EPOLL) return MHD_get_timeout(daemon, milliseconds);
  *milliseconds = STEP_MILLISECONDS;
  return MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections > 0;
}

static int listener_timeout(lua_State *L) {
  Listener *listener = check_self(L);
  MHD_UNSIGNED_LONG_LONG milliseconds;
  if (listener->daemon && next_step(listener->daemon, &milliseconds))
    lua_pushnumber(L, (lua_Number)milliseconds / 1000);
  else
    lua_pushnil(L);
  return 1;
}

static int listener_close(lua_State *L) {
  Listener *listener = check_idle(L);
  if (listener->daemon) MHD_stop_daemon(listener->daemon);
  listener->daemon = NULL;
  return 0;
}

void open_http(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"run", listener_run},
      {"timeout", listener_timeout},
      {"close", listener_close},
      {NULL, NULL},
  };
  define_class(L, LISTENER, methods, listener_close);
  lua_pushcfunction(L, http_listen);
  lua_setfield(L, -2, "listen");
}
