#include "io/delay.h"

static void on_due(Timer *timer) {
  wait_finish(&OWNER_OF(timer, Delay, timer)->wait);
}

static void begin(Wait *wait) {
  Delay *delay = (Delay *)wait;
  delay->timer.due = on_due;
  timers_set(&wait->waits->reactor.timers, &delay->timer, delay->until);
}

static void stop(Wait *wait) {
  timers_clear(&wait->waits->reactor.timers, &((Delay *)wait)->timer);
}

const WaitKind DELAY_KIND = {sizeof(Delay), begin, stop, NULL};
