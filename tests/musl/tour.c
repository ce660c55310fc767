/* Takes a store through its life in the working directory, for tests/musl/run. All of it runs on
 * threads other than the first, because musl gives those only 128 KiB of stack. */
#include <siftkv/siftkv.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_COUNT = 40000, BATCH_COUNT = 64 };

#define require(condition) ((condition) ? (void)0 : stop(__LINE__, #condition))

static _Noreturn void stop(int line, const char *condition)
{
    fprintf(stderr, "tour.c:%d: not so: %s. %s\n", line, condition, siftkv_last_error());
    exit(EXIT_FAILURE);
}

static siftkv *open_store(const char *path, siftkv_access access)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.access = access;
    options.compression = SIFTKV_COMPRESSION_LZ4;
    options.write_buffer_bytes = 64 << 10; /* for many flushes and compactions */
    siftkv *db = NULL;
    require(siftkv_open(path, &options, &db) == SIFTKV_OK);
    return db;
}

/* The even numbers are stored, each as its own value: half by a load, and half by puts. */
static void fill(siftkv *db)
{
    siftkv_loader *loader = NULL;
    require(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader) == SIFTKV_OK);
    for (uint32_t number = 0; number < KEY_COUNT; number += 4) {
        const siftkv_slice key = {&number, sizeof number};
        require(siftkv_loader_add(loader, key, key) == SIFTKV_OK);
    }
    require(siftkv_loader_commit(loader) == SIFTKV_OK);
    siftkv_loader_close(loader);
    for (uint32_t number = 2; number < KEY_COUNT; number += 4) {
        const siftkv_slice key = {&number, sizeof number};
        require(siftkv_put(db, key, key) == SIFTKV_OK);
    }
    require(siftkv_sync(db) == SIFTKV_OK && siftkv_wait_idle(db) == SIFTKV_OK);
}

static void check_and_close(siftkv *db)
{
    uint32_t numbers[BATCH_COUNT];
    siftkv_slice keys[BATCH_COUNT];
    bool found[BATCH_COUNT];
    for (uint32_t i = 0; i < BATCH_COUNT; i++) {
        numbers[i] = i * (KEY_COUNT / BATCH_COUNT);
        keys[i] = (siftkv_slice){&numbers[i], sizeof *numbers};
    }
    require(siftkv_has_many(db, keys, BATCH_COUNT, found) == SIFTKV_OK);
    for (uint32_t i = 0; i < BATCH_COUNT; i++) {
        bool found_alone = false;
        require(siftkv_has(db, keys[i], &found_alone) == SIFTKV_OK);
        require(found[i] == (numbers[i] % 2 == 0) && found_alone == found[i]);
    }

    siftkv_cursor *cursor = NULL;
    siftkv_slice key, value;
    size_t count = 0;
    require(siftkv_cursor_open(db, NULL, NULL, &cursor) == SIFTKV_OK);
    for (; siftkv_cursor_next(cursor, &key, &value) == SIFTKV_OK; count++) {
        require(value.size == key.size && memcmp(value.data, key.data, key.size) == 0);
    }
    require(count == KEY_COUNT / 2);
    siftkv_cursor_close(cursor);
    require(siftkv_close(db) == SIFTKV_OK);
}

static void *tour(void *unused)
{
    siftkv *db = open_store("store", SIFTKV_ACCESS_PREAD);
    siftkv *second = NULL;
    require(siftkv_open("store", NULL, &second) == SIFTKV_LOCKED);
    fill(db);
    require(siftkv_backup(db, "copy") == SIFTKV_OK && siftkv_compact(db) == SIFTKV_OK);
    /* A message has the system's own words for the cause. */
    require(symlink("loop", "loop") == 0 && siftkv_open("loop", NULL, &second) < 0);
    require(strstr(siftkv_last_error(), strerror(ELOOP)) != NULL);
    check_and_close(db);
    check_and_close(open_store("store", SIFTKV_ACCESS_DIRECT));

    require(remove("copy/siftkv.manifest") == 0);
    require(siftkv_verify("copy", NULL, NULL, NULL) == SIFTKV_CORRUPT);
    require(siftkv_repair("copy", NULL, NULL, NULL) == SIFTKV_OK);
    require(siftkv_verify("copy", NULL, NULL, NULL) == SIFTKV_OK);
    check_and_close(open_store("copy", SIFTKV_ACCESS_MMAP));
    return unused;
}

int main(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, tour, NULL) == 0 && pthread_join(thread, NULL) == 0);
    puts("The store works with musl.");
    return EXIT_SUCCESS;
}
