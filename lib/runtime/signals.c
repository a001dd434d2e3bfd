#include "runtime/signals.h"

#include "base/settings.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { STANDARD_SIGNALS = 32 };

static struct sigaction displaced[STANDARD_SIGNALS];
static uint64_t handled;
static pid_t listener;
static atomic_uint pending;

static void on_signal(int number)
{
    pending |= 1U << number;
    if (getpid() != listener) { /* a child of fork */
        sigaction(number, &displaced[number], NULL);
        (void)raise(number);
    }
}

void signals_catch(void)
{
    settings_t settings;
    fault_t reported_later;
    pending = 0;
    listener = getpid();
    handled = settings_load(&settings, &reported_later)
                  ? settings.drain_signals | settings.stall_signals
                  : 0;
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (handled >> number & 1)
            sigaction(number, &action, &displaced[number]);
}

void signals_release(void)
{
    struct sigaction current;
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (handled >> number & 1 && sigaction(number, NULL, &current) == 0 &&
            current.sa_handler == on_signal)
            sigaction(number, &displaced[number], NULL);
    handled = 0;
}

int signals_take(uint64_t wanted)
{
    const unsigned taken = atomic_fetch_and(&pending, ~(unsigned)wanted) & (unsigned)wanted;
    return taken ? __builtin_ctz(taken) : 0;
}
