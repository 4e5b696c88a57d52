#include "os/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/backend.h"
#include "os/descriptor.h"
#include "os/spawn_keeper.h"
#include "os/spawn_path.h"

#if OS_LINUX
#include <sys/syscall.h>
#endif

enum { KEEPER_DESCRIPTORS = SPAWN_DESCRIPTORS + 1 };

static atomic_bool lost_a_status;

static bool host_may_reap(void) {
  struct sigaction action;
  sigset_t blocked; // as it is by a host that reads its signals from a descriptor
  sigaction(SIGCHLD, NULL, &action);
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  return action.sa_handler != SIG_DFL || (action.sa_flags & SA_NOCLDWAIT) ||
         sigismember(&blocked, SIGCHLD) || atomic_load(&lost_a_status);
}

static int close_from(posix_spawn_file_actions_t *actions, int first) {
#if defined(POSIX_SPAWN_CLOEXEC_DEFAULT)
  (void)actions;
  (void)first;
  return 0;
#elif defined(__FreeBSD__) || (OS_LINUX && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234)
  return posix_spawn_file_actions_addclosefrom_np(actions, first);
#else
  DIR *listing = opendir("/dev/fd");
  if (!listing) return errno;
  int error = 0;
  for (const struct dirent *entry; !error && (entry = readdir(listing));) {
    int descriptor = (int)strtol(entry->d_name, NULL, 10);
    // One that is above a limit since lowered would be refused, and the whole spawn with it.
    if (descriptor >= first && fcntl(descriptor, F_GETFD) == 0 &&
        descriptor < sysconf(_SC_OPEN_MAX))
      error = posix_spawn_file_actions_addclose(actions, descriptor);
  }
  closedir(listing);
  return error;
#endif
}

// A source whose own number is about to be given away is first copied to `spare`.
static int give(posix_spawn_file_actions_t *actions, int source, int number, int *spare) {
  if (source == SPAWN_INHERIT) source = fcntl(number, F_GETFD) < 0 ? SPAWN_NOTHING : number;
  if (source == SPAWN_NOTHING) {
    int error = posix_spawn_file_actions_addopen(actions, number, "/dev/null",
                                                 number == STDIN_FILENO ? O_RDONLY : O_WRONLY, 0);
    if (error || number <= STDERR_FILENO) return error;
    return posix_spawn_file_actions_addclose(actions, number);
  }
  if (source <= number) source = *spare = fcntl(source, F_DUPFD_CLOEXEC, KEEPER_DESCRIPTORS);
  return source < 0 ? errno : posix_spawn_file_actions_adddup2(actions, source, number);
}

// A session has no terminal, so Ctrl-C reaches the worker alone and no prompt waits unseen.
static void set_apart(posix_spawnattr_t *attributes) {
  short flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
#ifdef POSIX_SPAWN_SETSID
  flags |= POSIX_SPAWN_SETSID;
#else
  flags |= POSIX_SPAWN_SETPGROUP;
#endif
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
  flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#endif
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(attributes, &signals);
  memset(&signals, 0xff, sizeof signals); // sigfillset leaves out the C library's own
  posix_spawnattr_setsigdefault(attributes, &signals);
  posix_spawnattr_setflags(attributes, flags);
}

// Returns 0, or an error number.
static int start(pid_t *pid, const char *path, const Launch *launch, const int *descriptors,
                 int count) {
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_t actions;
  int spares[KEEPER_DESCRIPTORS] = {0}, error = posix_spawnattr_init(&attributes);
  if (error) return error;
  set_apart(&attributes);
  if (!(error = posix_spawn_file_actions_init(&actions))) {
    while (count > STDERR_FILENO + 1 && descriptors[count - 1] == SPAWN_NOTHING) count--;
    for (int i = 0; i < count && !error; i++) error = give(&actions, descriptors[i], i, &spares[i]);
    if (!error) error = close_from(&actions, count);
    if (!error && launch->folder)
      error = posix_spawn_file_actions_addchdir_np(&actions, launch->folder);
    if (!error)
      error = posix_spawn(pid, path, &actions, &attributes, launch->words, launch->variables);
    posix_spawn_file_actions_destroy(&actions);
  }
  posix_spawnattr_destroy(&attributes);
  for (int i = 0; i < count; i++)
    if (spares[i] > 0) close(spares[i]);
  return error;
}

static int start_directly(Spawned *spawned, const char *path, const Launch *launch) {
  int error = start(&spawned->leader, path, launch, launch->descriptors, SPAWN_DESCRIPTORS);
#if OS_LINUX && defined(SYS_pidfd_open)
  if (!error)
    spawned->news = descriptor_above_stdio((int)syscall(SYS_pidfd_open, spawned->leader, 0));
#endif
  return error;
}

static int start_under_keeper(Spawned *spawned, const Launch *launch) {
  int report[2], descriptors[KEEPER_DESCRIPTORS];
  if (!descriptor_pipe(report)) return errno;
  memcpy(descriptors, launch->descriptors, sizeof launch->descriptors);
  int errors = descriptors[STDERR_FILENO], null = -1;
  if (errors == SPAWN_INHERIT && fcntl(STDERR_FILENO, F_GETFD) >= 0) errors = STDERR_FILENO;
  if (errors < 0) errors = null = open("/dev/null", O_WRONLY | O_CLOEXEC);
  descriptors[SPAWN_DESCRIPTORS] = errors;
  descriptors[STDERR_FILENO] = report[1];

  KeeperCall call;
  int error = ENOMEM;
  if (keeper_call_init(&call, launch->words, launch->variables)) {
    Launch keeper = {(char **)call.words.data, (char **)call.variables.data, launch->folder, {0}};
    error = start(&spawned->leader, "/bin/sh", &keeper, descriptors, KEEPER_DESCRIPTORS);
  }
  keeper_call_free(&call);
  if (null >= 0) close(null);
  close(report[1]);
  descriptor_unblock(spawned->news = report[0]);
  return error;
}

bool spawn(Spawned *spawned, const Launch *launch, Buffer *problem) {
  *spawned = (Spawned){.news = -1, .kept = host_may_reap()};
  spawned->starting = spawned->kept;
  char path[SPAWN_PATH_BYTES];
  Search search = {launch->words[0], launch->folder, launch->variables};
  if (!spawn_find(&search, path, problem)) return false;
  int error =
      spawned->kept ? start_under_keeper(spawned, launch) : start_directly(spawned, path, launch);
  if (!error) return true;
  spawn_free(spawned);
  spawned->leader = 0;
  buffer_add(problem, error == ENOENT ? TEXT("the interpreter that it names is missing")
                                      : text_of(strerror(error)));
  return false;
}

static Ending reap(pid_t pid, int flags) {
  int status = 0;
  pid_t reaped = waitpid(pid, &status, flags);
  if (reaped == 0) return (Ending){ENDING_NONE, 0};
  if (reaped < 0) return (Ending){ENDING_UNKNOWN, 0};
  if (WIFSIGNALED(status)) return (Ending){ENDING_SIGNAL, WTERMSIG(status)};
  return (Ending){ENDING_EXIT, WEXITSTATUS(status)};
}

static Ending read_report(Spawned *spawned) {
  char bytes[256];
  ssize_t size;
  while ((size = read(spawned->news, bytes, sizeof bytes)) > 0)
    buffer_add(&spawned->report, (Text){bytes, (size_t)size});
  spawned->starting = spawned->report.size == 0;
  if (size < 0) return (Ending){ENDING_NONE, 0};

  Ending keepers = reap(spawned->leader, 0); // it has closed its descriptors, so this is brief
  int outcome;
  if (!keeper_read(buffer_text(&spawned->report), &outcome))
    return keepers.kind == ENDING_SIGNAL ? keepers : (Ending){ENDING_SIGNAL, SIGKILL};
  return outcome < 0 ? (Ending){ENDING_SIGNAL, -outcome} : (Ending){ENDING_EXIT, outcome};
}

bool spawn_check(Spawned *spawned) {
  if (spawned->ending.kind != ENDING_NONE) return true;
  spawned->ending = spawned->kept ? read_report(spawned) : reap(spawned->leader, WNOHANG);
  if (spawned->ending.kind == ENDING_UNKNOWN) atomic_store(&lost_a_status, true);
  return spawned->ending.kind != ENDING_NONE;
}

void spawn_free(Spawned *spawned) {
  if (spawned->news >= 0) close(spawned->news);
  spawned->news = -1;
  buffer_free(&spawned->report);
}

const char *signal_name(int number) {
#define NAMED(signal) [signal] = #signal
  static const char *const names[] = {
      NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
      NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
      NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
      NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
  };
  return (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}
