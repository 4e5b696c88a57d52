// With no argument, lists the behaviours. With one of them, checks it.
#include <string.h>

#include "units.h"

int main(int count, char **arguments) {
  const Unit *lists[] = {log_queue_units, lines_units, pace_units, message_queue_units, NULL};
  for (const Unit **list = lists; *list; list++) {
    for (const Unit *unit = *list; unit->check; unit++) {
      if (count == 1) puts(unit->behaviour);
      if (count == 1 || strcmp(arguments[1], unit->behaviour) != 0) continue;
      unit->check();
      return 0;
    }
  }
  return count != 1;
}
