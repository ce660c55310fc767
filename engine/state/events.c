/* What a handle remembers of its recent past, and the failure that has ended its writing. */
#include <stdarg.h>
#include <stdio.h>

#include "engine/state/store.h"

void siftkv_record_event(struct store *store, siftkv_event_kind kind, uint64_t start_ns,
                         const char *format, ...)
{
    struct event event = {.facts = {.time_ms = store->clock->wall_ms(store->clock),
                                    .kind = kind,
                                    .duration_ns = start_ns ? siftkv_steady_ns() - start_ns : 0}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(event.message, sizeof event.message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&store->mutex);
    /* A program that goes on trying must not push the cause out of the ring. */
    const bool repeats =
        start_ns == 0 &&
        strcmp(event.message, store->events[store->event_count % KEPT_EVENT_COUNT].message) == 0;
    if (!repeats) {
        event.facts.number = ++store->event_count;
        store->events[store->event_count % KEPT_EVENT_COUNT] = event;
    }
    pthread_mutex_unlock(&store->mutex);
}

/* Copies the oldest event that is kept and has a number above `after`, if there is one. */
static bool copy_next_event(struct store *store, uint64_t after, struct event *copy)
{
    pthread_mutex_lock(&store->mutex);
    const uint64_t count = store->event_count;
    const bool has_next = after < count;
    if (has_next) {
        const uint64_t forgotten_count = count - MIN(count, (uint64_t)KEPT_EVENT_COUNT);
        *copy = store->events[(MAX(after, forgotten_count) + 1) % KEPT_EVENT_COUNT];
        copy->facts.message = copy->message;
    }
    pthread_mutex_unlock(&store->mutex);
    return has_next;
}

siftkv_status siftkv_list_events(siftkv *db, uint64_t after, siftkv_event_fn report, void *context)
{
    REQUIRE(report);
    TRY(siftkv_check_readable(db));
    (void)siftkv_health(db); /* which records another handle's failure */
    struct event event;
    /* The callback runs with no mutex held, so events may be added meanwhile. */
    for (size_t i = 0; i < KEPT_EVENT_COUNT && copy_next_event(db->store, after, &event); i++) {
        report(context, &event.facts);
        after = event.facts.number;
    }
    return SIFTKV_OK;
}

/* ---- Failures ---- */

/* The first one stays. */
static void keep_failure(struct store *store, siftkv_status status, const char *message)
{
    pthread_mutex_lock(&store->mutex);
    const bool is_first = store->failure == SIFTKV_OK;
    if (is_first) {
        (void)snprintf(store->failure_message, sizeof store->failure_message, "%s", message);
        store->failure = status;
    }
    pthread_mutex_unlock(&store->mutex);
    if (is_first) {
        siftkv_record_event(store, SIFTKV_EVENT_FAILURE, 0, "writing has ended: %s", message);
    }
}

siftkv_status siftkv_store_failure(struct store *store)
{
    struct control *const control = store->control;
    if (control->epoch == store->epoch) {
        return SIFTKV_OK;
    }
    char message[ERROR_MESSAGE_SIZE] = "another writer failed: ";
    for (size_t from = 0, to = strlen(message); to + 1 < sizeof message;) {
        message[to++] = control->failure_message[from++];
    }
    keep_failure(store, control->failure, message);
    return FAIL(store->failure, "%s; writes are refused until the store is opened again",
                store->failure_message);
}

siftkv_status siftkv_end_writing(struct store *store, siftkv_status status)
{
    struct control *const control = store->control;
    if (status < 0 && control->epoch == store->epoch) {
        const char *const message = siftkv_last_error();
        keep_failure(store, status, message);
        for (size_t i = 0; i == 0 || message[i - 1] != '\0'; i++) {
            control->failure_message[i] = message[i];
        }
        control->failure = status;
        raise_to(&control->epoch, store->epoch + 1);
    }
    return status;
}

siftkv_status siftkv_note_failure(struct store *store, siftkv_status status)
{
    if (status == SIFTKV_CORRUPT || store->home.has_failed_sync) {
        return siftkv_end_writing(store, status);
    }
    if (status < 0 && status != SIFTKV_CANCELLED && store->control->epoch == store->epoch) {
        siftkv_record_event(store, SIFTKV_EVENT_FAILURE, 0,
                            "nothing was changed, and writing goes on: %s", siftkv_last_error());
    }
    return status;
}

siftkv_status siftkv_health(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    return db->parent ? SIFTKV_OK : siftkv_store_failure(db->store);
}
