#include "http/trust.h"

#include <math.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#if CURL_AT_LEAST_VERSION(7, 87, 0)

// For a change that a file's times do not show, such as a link above it that now leads elsewhere.
#define LONGEST_KEPT 60.0

// libcurl shares nothing while it also has a folder, of which the system's file is the sum.
static void trust_system(CURL *easy) {
  const char *file = NULL;
  curl_easy_getinfo(easy, CURLINFO_CAINFO, &file);
  if (file && access(file, R_OK) == 0) curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

// libcurl keeps what it has read for so many seconds, and the file's age is the most that is safe.
void trust_refresh(CURL *easy, const char *ca_file) {
  if (!ca_file) curl_easy_getinfo(easy, CURLINFO_CAINFO, &ca_file);
  struct stat file, link;
  double age = 0;
  if (ca_file && stat(ca_file, &file) == 0) {
    bool relinked = lstat(ca_file, &link) == 0 && link.st_ctime > file.st_ctime;
    age = difftime(time(NULL), relinked ? link.st_ctime : file.st_ctime) - 1;
  }
  curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, (long)fmax(fmin(age, LONGEST_KEPT), 0));
}

#else // these read the certificates for each connection

static void trust_system(CURL *easy) {
  (void)easy;
}

void trust_refresh(CURL *easy, const char *ca_file) {
  (void)easy, (void)ca_file;
}

#endif

// Not every TLS library has the options whose refusal is ignored here.
bool trust_choose(CURL *easy, const char *ca_file) {
  if (!ca_file) {
    trust_system(easy);
    return true;
  }
  curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, ca_file);
  curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL);
  return curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}
