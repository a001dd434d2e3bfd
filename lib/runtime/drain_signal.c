#include "runtime/drain_signal.h"

#include "base/settings.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { STANDARD_SIGNALS = 32 };

static struct sigaction displaced[STANDARD_SIGNALS];
static uint64_t taken; /* a bit for each signal */
static pid_t listener;
static atomic_int caught;

static void on_signal(int number)
{
    int none = 0;
    atomic_compare_exchange_strong(&caught, &none, number);
    if (getpid() != listener) { /* a child of fork */
        sigaction(number, &displaced[number], NULL);
        (void)raise(number);
    }
}

void drain_signal_catch(void)
{
    settings_t settings;
    fault_t ignored;
    caught = 0;
    listener = getpid();
    taken = settings_load(&settings, &ignored) ? settings.drain_signals : 0;
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (taken >> number & 1)
            sigaction(number, &action, &displaced[number]);
}

void drain_signal_release(void)
{
    struct sigaction current;
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (taken >> number & 1 && sigaction(number, NULL, &current) == 0 &&
            current.sa_handler == on_signal)
            sigaction(number, &displaced[number], NULL);
    taken = 0;
}

int drain_signal_caught(void)
{
    return caught;
}
