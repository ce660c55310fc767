/* Runs a fuzz target without libFuzzer: over its seeds, over seeded changes to them, and over the
 * files named on the command line. With "--seeds DIRECTORY" it writes the seeds there instead. */
#include <string.h>

#include "tests/fuzz/target.h"
#include "tests/reliability/harness.h"

enum { CHANGES_PER_SEED = 60 };

static const char *seed_directory;
static size_t seed_count;

static void write_seed(const void *data, size_t size)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%zu", seed_directory, seed_count++);
    write_real_file(path, (siftkv_slice){data, size});
}

static void replay_seed(const void *data, size_t size)
{
    uint64_t random = test_seed() + seed_count++;
    LLVMFuzzerTestOneInput(data, size);
    REQUIRE(input_was_accepted, "seed %zu does not get through the decoder", seed_count);
    for (size_t i = 0; i < CHANGES_PER_SEED * test_rounds(); i++) {
        size_t kept = i % 8 == 0 ? 1 + random_below(&random, size) : size;
        uint8_t *changed = copy_of(data, kept);
        changed[random_below(&random, kept)] = (uint8_t)random_next(&random);
        LLVMFuzzerTestOneInput(changed, kept);
        free(changed);
    }
}

static void replay_file(const char *path)
{
    printf("%s\n", path);
    siftkv_slice input = read_real_file(path);
    LLVMFuzzerTestOneInput(input.data, input.size);
    free((void *)input.data);
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "--seeds") == 0) {
        seed_directory = arguments[2];
        make_seeds(write_seed);
        return 0;
    }
    make_seeds(replay_seed);
    for (int i = 1; i < count; i++) {
        replay_file(arguments[i]);
    }
    return 0;
}
