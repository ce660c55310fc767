/* A plugin that links the static library, for host.c. */
#include <siftkv/siftkv.h>

#include <stdio.h>

static siftkv *db;

/* Direct reads in a batch give the calling thread all that it can have of the library's: a number,
 * and a ring. */
void plugin_look_up(void);
void plugin_look_up(void)
{
    enum { COUNT = 2 };
    static const char large[1 << 16]; /* puts the keys in different blocks */
    const siftkv_slice keys[COUNT] = {siftkv_text("a"), siftkv_text("b")};
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.access = SIFTKV_ACCESS_DIRECT;
    bool found[COUNT] = {false};
    if ((db == NULL && siftkv_open("store", &options, &db) < 0) ||
        siftkv_put(db, keys[0], (siftkv_slice){large, sizeof large}) < 0 ||
        siftkv_put(db, keys[1], (siftkv_slice){large, sizeof large}) < 0 || siftkv_flush(db) < 0 ||
        siftkv_has_many(db, keys, COUNT, found) < 0) {
        puts(siftkv_last_error());
    }
    printf("found %d of %d\n", found[0] + found[1], COUNT);
}

/* The library must still serve a plugin's own destructor, on a thread that it has never seen. */
__attribute__((destructor)) static void close_store(void)
{
    bool found = false;
    const bool worked = siftkv_has(db, siftkv_text("a"), &found) == SIFTKV_OK && found;
    puts(worked && siftkv_close(db) == SIFTKV_OK ? "closed" : siftkv_last_error());
}
