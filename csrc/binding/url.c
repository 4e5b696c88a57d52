// URLs for Lua, read by libcurl.
#include <stdio.h>
#include <strings.h>

#include "binding/binding.h"
#include "http/proxy.h"
#include "http/url.h"

enum { SCHEME_BYTES = 48, HOST_BYTES = 256, ORIGIN_BYTES = SCHEME_BYTES + HOST_BYTES + 16 };

// Servers send spaces and other bytes that a URL should not have.
#define LOCATION_FLAGS (CURLU_URLENCODE | CURLU_ALLOW_SPACE | CURLU_NON_SUPPORT_SCHEME)

static bool read_part(CURLU *url, CURLUPart part, char *out, size_t size) {
  char *value = NULL;
  bool present = curl_url_get(url, part, &value, 0) == CURLUE_OK;
  size_t length = present ? strnlen(value, size - 1) : 0;
  if (present) memcpy(out, value, length);
  out[length] = '\0';
  curl_free(value);
  return present;
}

// Returns the scheme, the host, whether that is loopback and whether there is userinfo; or nil and
// the problem. With a true second argument the scheme may be missing or unknown, as a proxy's may.
static int url_parse(lua_State *L) {
  Text text = check_text(L, 1);
  unsigned flags = lua_toboolean(L, 2) ? CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME : 0;
  if (strlen(text.data) != text.size) return push_failure(L, "it holds a zero byte");
  char scheme[SCHEME_BYTES], host[HOST_BYTES], user[2];
  CURLU *url = curl_url();
  CURLUcode code = url ? curl_url_set(url, CURLUPART_URL, text.data, flags) : CURLUE_OUT_OF_MEMORY;
  bool complete = read_part(url, CURLUPART_SCHEME, scheme, sizeof scheme) &&
                  read_part(url, CURLUPART_HOST, host, sizeof host);
  bool has_user = read_part(url, CURLUPART_USER, user, sizeof user);
  curl_url_cleanup(url);
  if (code != CURLUE_OK || !complete)
    return push_failure(L, curl_url_strerror(code != CURLUE_OK ? code : CURLUE_NO_HOST));
  lua_pushstring(L, scheme);
  lua_pushstring(L, host);
  lua_pushboolean(L, url_host_is_loopback(host));
  lua_pushboolean(L, has_user);
  return 4;
}

// Writes the scheme, host and port. Nothing, if the URL lacks one of them.
static void read_origin(CURLU *url, char origin[ORIGIN_BYTES]) {
  char *port = NULL, scheme[SCHEME_BYTES], host[HOST_BYTES];
  origin[0] = '\0';
  if (read_part(url, CURLUPART_SCHEME, scheme, sizeof scheme) &&
      read_part(url, CURLUPART_HOST, host, sizeof host) &&
      curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK)
    snprintf(origin, ORIGIN_BYTES, "%s://%s:%s", scheme, host, port);
  curl_free(port);
}

// Arguments: a URL, and a redirect's Location. Returns where that leads, and whether it is the same
// origin; or nil and the problem. A user name and password are not carried to another.
static int url_join(lua_State *L) {
  const char *base = luaL_checkstring(L, 1), *location = luaL_checkstring(L, 2);
  Guard *joined = new_guard(L, curl_free);
  char from[ORIGIN_BYTES], to[ORIGIN_BYTES], *text = NULL;
  CURLU *url = curl_url();
  CURLUcode code = url ? curl_url_set(url, CURLUPART_URL, base, 0) : CURLUE_OUT_OF_MEMORY;
  read_origin(url, from);
  if (code == CURLUE_OK) code = curl_url_set(url, CURLUPART_URL, location, LOCATION_FLAGS);
  read_origin(url, to);
  bool same_origin = from[0] && strcasecmp(from, to) == 0;
  if (!same_origin) {
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
  }
  if (code == CURLUE_OK) code = curl_url_get(url, CURLUPART_URL, &text, 0);
  joined->object = text;
  curl_url_cleanup(url);
  if (code != CURLUE_OK) return push_failure(L, curl_url_strerror(code));
  lua_pushstring(L, text);
  guard_release(joined);
  lua_pushboolean(L, same_origin);
  return 2;
}

// The name of the variable that gives this URL's proxy, or nil. no_proxy may still spare the host.
static int url_proxy_variable(lua_State *L) {
  lua_pushstring(L, proxy_variable(luaL_checkstring(L, 1)));
  return 1;
}

void open_url(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"parse_url", url_parse},
      {"join_url", url_join},
      {"proxy_variable", url_proxy_variable},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
