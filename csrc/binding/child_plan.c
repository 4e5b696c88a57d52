#include "binding/child_plan.h"

#include "http/secrets.h"

extern char **environ;

// A variable that equals a shorter token, such as "test", may well mean something else.
enum { SHORTEST_TELLING_SECRET = 12 };

// A list of strings for exec. Its Lua table keeps them alive.
typedef struct {
  int table, count;
} Strings;

static Strings new_strings(lua_State *L) {
  luaL_checkstack(L, 8, NULL);
  lua_newtable(L);
  return (Strings){lua_gettop(L), 0};
}

static void add_string(lua_State *L, Strings *strings) {
  lua_rawseti(L, strings->table, ++strings->count);
}

static char **finish_strings(lua_State *L, Strings strings) {
  char **list = lua_newuserdata(L, ((size_t)strings.count + 1) * sizeof *list);
  for (int i = 0; i < strings.count; i++) {
    lua_rawgeti(L, strings.table, i + 1);
    list[i] = (char *)lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  list[strings.count] = NULL;
  return list;
}

static char **check_words(lua_State *L, int plan) {
  Strings words = new_strings(L);
  lua_getfield(L, plan, "words");
  int given = lua_gettop(L);
  luaL_checktype(L, given, LUA_TTABLE);
  while (lua_rawgeti(L, given, words.count + 1), lua_type(L, -1) == LUA_TSTRING)
    add_string(L, &words);
  luaL_argcheck(L, words.count > 0, plan, "no program");
  return finish_strings(L, words);
}

static bool is_secret(const char *value) {
  Buffer scratch = {0};
  Text text = text_of(value);
  bool secret = text.size >= SHORTEST_TELLING_SECRET &&
                text_equals(secrets_mask(text, TEXT(""), &scratch), TEXT("[token]"));
  buffer_free(&scratch);
  return secret;
}

// One of the SDK's own variables for a credential, or any other that holds one.
static bool is_credential(const char *variable) {
  static const char prefix[] = "SYNAPSYS_";
  static const char *const marks[] = {
      "TOKEN=", "TOKEN_FILE=", "CLIENT_KEY=", "CLIENT_CERT=", "PROXY="};
  bool is_ours = strncmp(variable, prefix, sizeof prefix - 1) == 0;
  for (size_t i = 0; is_ours && i < sizeof marks / sizeof *marks; i++)
    if (strstr(variable, marks[i])) return true;
  const char *equals = strchr(variable, '=');
  return equals && is_secret(equals + 1);
}

static bool is_overridden(lua_State *L, int overrides, const char *variable) {
  lua_pushlstring(L, variable, strcspn(variable, "="));
  lua_rawget(L, overrides);
  bool overridden = !lua_isnil(L, -1);
  lua_pop(L, 1);
  return overridden;
}

static char **check_variables(lua_State *L, int plan, bool in_run) {
  Strings variables = new_strings(L);
  lua_getfield(L, plan, "env");
  int overrides = lua_istable(L, -1) ? lua_gettop(L) : 0;
  for (size_t i = 0; environ && environ[i]; i++) {
    const char *variable = environ[i];
    if (in_run && is_credential(variable)) continue;
    if (overrides && is_overridden(L, overrides, variable)) continue;
    lua_pushstring(L, variable);
    add_string(L, &variables);
  }
  for (lua_pushnil(L); overrides && lua_next(L, overrides); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TSTRING) continue;
    lua_pushfstring(L, "%s=%s", lua_tostring(L, -2), lua_tostring(L, -1));
    add_string(L, &variables);
  }
  return finish_strings(L, variables);
}

static void check_route(lua_State *L, int index, const char *key, ChildPlan *plan, int stream) {
  static const char *const names[] = {
      [ROUTE_INHERIT] = "inherit", [ROUTE_FILE] = "file",   [ROUTE_LOG] = "log",
      [ROUTE_KEEP] = "return",     [ROUTE_QUEUE] = "queue", NULL};
  string_field(L, index, key);
  int route = lua_gettop(L);
  if (lua_istable(L, route)) plan->files[stream] = string_field(L, route, "file");
  plan->routes[stream] =
      plan->files[stream] ? ROUTE_FILE : (Route)luaL_checkoption(L, route, "inherit", names);
  luaL_argcheck(L, plan->files[stream] || plan->routes[stream] != ROUTE_FILE, index, "no file");
}

ChildPlan check_child_plan(lua_State *L, int index, bool in_run) {
  luaL_checktype(L, index, LUA_TTABLE);
  ChildPlan plan = {
      .inherits_stdin = boolean_field(L, index, "inherits_stdin"),
      .linked = boolean_field(L, index, "linked"),
      .holds_context = boolean_field(L, index, "holds_context"),
      .spares_background = boolean_field(L, index, "spares_background"),
      .grace = number_field(L, index, "grace"),
      .max_bytes = (size_t)number_field(L, index, "max_bytes"),
  };
  plan.launch.words = check_words(L, index);
  plan.launch.variables = check_variables(L, index, in_run);
  plan.launch.folder = string_field(L, index, "cwd");
  if (string_field(L, index, "input")) plan.input = check_text(L, -1);
  check_route(L, index, "stdout", &plan, CHILD_STDOUT);
  check_route(L, index, "stderr", &plan, CHILD_STDERR);
  return plan;
}
