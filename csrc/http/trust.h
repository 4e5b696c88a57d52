// Which certificates a transfer trusts. Reading the system's takes as long as a hundred requests,
// so the transfers of one multi handle share what has been read.
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

// `ca_file` is NULL for the system's. False if libcurl refused.
bool trust_choose(CURL *easy, const char *ca_file);

// Before each connection, so that a file which has been replaced is read again.
void trust_refresh(CURL *easy, const char *ca_file);
