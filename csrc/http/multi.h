#pragma once

#include <curl/curl.h>

// curl_multi_init, except that programs which the host starts do not inherit its descriptors.
CURLM *multi_new(void);
