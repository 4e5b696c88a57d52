// One blocking request to a server on this machine, for the terminal commands.
#include <curl/curl.h>

#include "server/server.h"

static const long TIMEOUT_SECONDS = 10;

static size_t receive(char *data, size_t size, size_t count, void *reply) {
  buffer_add(reply, (Text){data, size * count});
  return ((Buffer *)reply)->failed ? 0 : size * count;
}

// fetch(method, url, body?) -> status, body
static int fetch(lua_State *L) {
  const char *method = luaL_checkstring(L, 1), *url = luaL_checkstring(L, 2);
  const char *body = luaL_optstring(L, 3, NULL);
  Buffer reply = {0};
  CURL *curl = curl_easy_init();
  if (!curl) return push_failure(L, "libcurl did not start");
  curl_easy_setopt(curl, CURLOPT_URL, url);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  if (body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  CURLcode code = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_cleanup(curl);
  if (code == CURLE_OK) {
    lua_pushinteger(L, status);
    push_text(L, buffer_text(&reply));
  }
  buffer_free(&reply);
  return code == CURLE_OK ? 2 : push_failure(L, curl_easy_strerror(code));
}

void open_fetch(lua_State *L) {
  lua_pushcfunction(L, fetch);
  lua_setfield(L, -2, "fetch");
}
