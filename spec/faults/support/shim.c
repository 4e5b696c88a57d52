// Preloaded into the programs that the fault specs start. It stands in for DNS and the system's
// certificates, keeps every connection on loopback, and notes events in $SHIM_FOLDER/journal.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define SYSTEM_CERTIFICATES "/etc/ssl/certs/"
#define CONDA_BUNDLE "/ssl/cacert.pem"

static const char *in_folder(char path[PATH_MAX], const char *name) {
  snprintf(path, PATH_MAX, "%s/%s", getenv("SHIM_FOLDER"), name);
  return path;
}

static void note(const char *event, const char *detail) {
  char path[PATH_MAX];
  int journal = open(in_folder(path, "journal"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  dprintf(journal, "%d %s %s\n", getpid(), event, detail);
  close(journal);
}

static bool is_set(const char *flag) {
  char path[PATH_MAX];
  return access(in_folder(path, flag), F_OK) == 0;
}

// Every name is 127.0.0.1. Names that start with "healthy." are spared the faults. The newest
// libcurl looks a name up in two halves, one for each version of IP, on two threads.
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **result) {
  bool is_second_half = hints && hints->ai_family == AF_INET6;
  note(is_second_half ? "second_half" : "lookup", name ? name : "");
  if (name && strncmp(name, "healthy.", strlen("healthy.")) != 0) {
    while (is_set("dns-hangs")) usleep(50000);
    if (is_set("dns-is-slow")) usleep(2500000);
    if (is_set("dns-fails")) return EAI_NONAME;
  }
  return REAL(getaddrinfo)("127.0.0.1", service, hints, result);
}

int connect(int descriptor, __CONST_SOCKADDR_ARG target, socklen_t size) {
  const struct sockaddr_in *address = target.__sockaddr_in__;
  if (address->sin_family != AF_INET || address->sin_addr.s_addr != htonl(INADDR_LOOPBACK)) {
    errno = ENETUNREACH;
    return -1;
  }
  note("connect", "");
  return REAL(connect)(descriptor, target, size);
}

// Catches even a handler that is changed and put back. The interpreter itself sets SIGINT's.
int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
  if (action && number != SIGINT) note("sigaction", sigabbrev_np(number));
  return REAL(sigaction)(number, action, previous);
}

// As if a busy machine had left the sender no time for a while after its SIGTERM.
int kill(pid_t pid, int number) {
  int outcome = REAL(kill)(pid, number);
  if (number == SIGTERM && is_set("slow-signals")) usleep(150000);
  return outcome;
}

// As if a thread had lost the processor just before it woke another.
ssize_t send(int socket, const void *bytes, size_t size, int flags) {
  while (size == 1 && gettid() != getpid() && is_set("rings-are-held")) usleep(1000);
  return REAL(send)(socket, bytes, size, flags);
}

// Runs after the exit handlers, and gives other threads time to trip over what those have freed.
__attribute__((destructor)) static void linger(void) {
  if (is_set("slow-exit")) usleep(50000);
}

static const char *redirect(char path[PATH_MAX], const char *name) {
  if (strstr(name, CONDA_BUNDLE)) return in_folder(path, "ca-certificates.crt");
  size_t prefix = strlen(SYSTEM_CERTIFICATES);
  return strncmp(name, SYSTEM_CERTIFICATES, prefix) == 0 ? in_folder(path, name + prefix) : name;
}

static const char *redirect_reading(char path[PATH_MAX], const char *name) {
  if (redirect(path, name) == name) return name;
  note("certificates", name);
  return path;
}

FILE *fopen(const char *name, const char *mode) {
  char path[PATH_MAX];
  return REAL(fopen)(redirect_reading(path, name), mode);
}

FILE *fopen64(const char *name, const char *mode) {
  char path[PATH_MAX];
  return REAL(fopen64)(redirect_reading(path, name), mode);
}

int stat(const char *name, struct stat *status) {
  char path[PATH_MAX];
  return REAL(stat)(redirect(path, name), status);
}
