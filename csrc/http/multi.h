// A multi handle that behaves alike in every libcurl.
#pragma once

#include <curl/curl.h>

// Programs that the host starts do not inherit its descriptors, and a hung lookup holds up neither
// other lookups nor its cleanup.
CURLM *multi_new(void);

// After a failed lookup, which libcurl 8.16 and later would repeat from memory for 30 s.
void multi_forget_lookups(CURLM *multi);
