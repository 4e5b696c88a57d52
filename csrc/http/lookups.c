#include "http/lookups.h"

#include <limits.h>
#include <stdlib.h>

#include "http/url.h"

enum { MAX_ABANDONED_PER_HOST = 3, MAX_HOSTS = 32 };

typedef struct {
  Transfer transfer;
  Link link;
  char *host;
  int abandoned;
} Scout;

void lookups_init(Lookups *lookups) {
  list_init(&lookups->scouts);
  lookups->count = 0;
}

static Scout *find_scout(const Lookups *lookups, const char *host) {
  for (Link *link = lookups->scouts.next; link != &lookups->scouts; link = link->next) {
    Scout *scout = LIST_ITEM(link, Scout, link);
    if (strcmp(scout->host, host) == 0) return scout;
  }
  return NULL;
}

static bool needs_no_resolver(const char *host) {
  return host[0] == '[' || host[strspn(host, "0123456789.")] == '\0' || url_host_is_loopback(host);
}

static bool allow(void *context, const Transfer *transfer) {
  const Lookups *lookups = context;
  char *host = lookups->count > 0 ? transfer_url_part(transfer, CURLUPART_HOST) : NULL;
  if (!host) return true;
  const Scout *scout = find_scout(lookups, host);
  bool allowed = scout
                     ? scout->abandoned < MAX_ABANDONED_PER_HOST
                     : lookups->count < MAX_HOSTS || transfer->essential || needs_no_resolver(host);
  curl_free(host);
  return allowed;
}

void lookups_govern(Lookups *lookups, Transfer *transfer) {
  transfer->may_look_up = allow;
  transfer->lookups = lookups;
}

static void free_scout(Transfer *transfer) {
  Scout *scout = transfer->owner;
  list_remove(&scout->link);
  ((Lookups *)transfer->lookups)->count--;
  transfer_close(transfer);
  curl_free(scout->host);
  free(scout);
}

static curl_socket_t open_no_socket(void *context, curlsocktype purpose,
                                    struct curl_sockaddr *address) {
  (void)context;
  (void)purpose;
  (void)address;
  return CURL_SOCKET_BAD;
}

// A copy looks up the same name, which may be a proxy's. It gets no connection, so it sends
// nothing.
static bool copy_route(Transfer *copy, const Transfer *original) {
  copy->easy = curl_easy_duphandle(original->easy);
  TRANSFER_SET(copy, CURLOPT_FRESH_CONNECT, 1L);
  TRANSFER_SET(copy, CURLOPT_OPENSOCKETFUNCTION, open_no_socket);
  TRANSFER_SET(copy, CURLOPT_RESOLVER_START_FUNCTION, NULL);
  TRANSFER_SET(copy, CURLOPT_PRIVATE, copy);
  TRANSFER_SET(copy, CURLOPT_ERRORBUFFER, copy->error);
  TRANSFER_SET(copy, CURLOPT_HTTPHEADER, NULL);
  TRANSFER_SET(copy, CURLOPT_POSTFIELDS, NULL);
  TRANSFER_SET(copy, CURLOPT_CONNECTTIMEOUT_MS, (long)INT_MAX);
  return !copy->broken;
}

Transfer *lookups_take_over(Lookups *lookups, const Transfer *transfer) {
  char *host = transfer_url_part(transfer, CURLUPART_HOST);
  Scout *known = host ? find_scout(lookups, host) : NULL;
  if (known) known->abandoned++;
  Scout *scout = host && !known ? malloc(sizeof *scout) : NULL;
  if (!scout) {
    curl_free(host);
    return NULL;
  }
  *scout = (Scout){
      .transfer = {.done = free_scout, .owner = scout, .lookups = lookups, .timeout = INT_MAX},
      .host = host,
      .abandoned = 1,
  };
  list_append(&lookups->scouts, &scout->link);
  lookups->count++;
  if (copy_route(&scout->transfer, transfer)) return &scout->transfer;
  free_scout(&scout->transfer);
  return NULL;
}

Transfer *lookups_any_scout(const Lookups *lookups) {
  return lookups->count > 0 ? &LIST_ITEM(lookups->scouts.next, Scout, link)->transfer : NULL;
}
