// The least that starting a program can cost. Usage: spawn_floor COUNT PATH ARGUMENT...
// Prints the seconds that it took.
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "os/clock.h"

extern char **environ;

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  double began = clock_now();
  for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
    pid_t pid;
    int status;
    if (posix_spawn(&pid, argv[2], NULL, NULL, argv + 2, environ) != 0) return 1;
    if (waitpid(pid, &status, 0) < 0 || status != 0) return 1;
  }
  printf("%f\n", clock_now() - began);
  return 0;
}
