#include "io/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

static atomic_int caught;
static atomic_bool stops_at_once;

static void remember(int number)
{
    atomic_store_explicit(&caught, number, memory_order_relaxed);
    if (stops_at_once) {
        signals_deliver(); /* the signal is blocked until this handler returns, and then ends us */
    }
}

static void catch_unless_ignored(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
        /* Without SA_RESTART, so that a blocked write returns. */
        action = (struct sigaction){.sa_handler = remember};
        sigaction(number, &action, NULL);
    }
}

void signals_catch(void)
{
    catch_unless_ignored(SIGINT);
    catch_unless_ignored(SIGTERM);
    catch_unless_ignored(SIGHUP);
    catch_unless_ignored(SIGPIPE);
    signal(SIGXFSZ, SIG_IGN); /* the file size limit is then a failed write, like a full disk */
}

static void fail_at_once(int number)
{
    static const char message[] =
        "siftkv: a file of the store could not be read, or was cut short; "
        "see 'siftkv verify --help'\n";
    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(2);
}

void signals_report_bus_error(void)
{
    signal(SIGBUS, fail_at_once);
}

void signals_stop_at_once(bool wanted)
{
    stops_at_once = wanted;
    if (wanted) {
        signals_deliver();
    }
}

bool stop_requested(void)
{
    return atomic_load_explicit(&caught, memory_order_relaxed) != 0;
}

void signals_deliver(void)
{
    int number = atomic_load_explicit(&caught, memory_order_relaxed);
    if (number != 0) {
        signal(number, SIG_DFL);
        raise(number);
    }
}
