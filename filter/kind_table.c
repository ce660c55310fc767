#include "filter/kind_table.h"

/* Each is all that its file in kinds/ shows to the others. */
extern const filter_kind siftkv_filter_blocked, siftkv_filter_classic, siftkv_filter_counting,
    siftkv_filter_guava, siftkv_filter_bip37;

const filter_kind *siftkv_filter_find_kind(uint64_t id)
{
    static const filter_kind *const kinds[] = {
        [SIFTKV_FILTER_BLOCKED] = &siftkv_filter_blocked,
        [SIFTKV_FILTER_CLASSIC] = &siftkv_filter_classic,
        [SIFTKV_FILTER_COUNTING] = &siftkv_filter_counting,
        [SIFTKV_FILTER_GUAVA] = &siftkv_filter_guava,
        [SIFTKV_FILTER_BIP37] = &siftkv_filter_bip37,
    };
    return id <= SIFTKV_FILTER_BIP37 ? kinds[id] : NULL;
}

const char *siftkv_filter_kind_name(siftkv_filter_kind kind)
{
    const filter_kind *const found = siftkv_filter_find_kind(kind);
    return found != NULL ? found->name : NULL;
}
