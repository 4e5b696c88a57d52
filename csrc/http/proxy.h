// Which proxy the environment names. libcurl would read the variables at each request, on our
// thread, while the host may be calling setenv; so they are read here, on the host's.
#pragma once

// The name of the variable that gives this URL's proxy, or NULL. Loopback has none.
const char *proxy_variable(const char *url);

// The hosts that are reached without it, as libcurl takes them.
const char *proxy_exceptions(void);
