/* What a directory really holds, to set against what the manifest says. */
#ifndef SIFTKV_ENGINE_CATALOG_SURVEY_H
#define SIFTKV_ENGINE_CATALOG_SURVEY_H

#include "engine/catalog/view.h"

typedef struct {
    file_kind kind;
    uint64_t number;
} numbered_file;

/* Start it as {0}, and free it after a failure too. */
typedef struct {
    const numbered_file *files; /* the logs and tables, by ascending number */
    size_t count;
    bool has_manifest, has_receipt;
    bool has_foreign_files;
    siftkv_buffer storage;
    siftkv_status status;
} survey;

siftkv_status siftkv_survey_take(const directory *of, survey *taken);
void siftkv_survey_free(survey *freed);

/* A number that is above all of the files'. */
uint64_t siftkv_survey_next_number(const survey *of);

/* SIFTKV_NO_STORE if nothing was ever stored here. A creation that crashed counts as nothing. */
siftkv_status siftkv_survey_check_is_store(const survey *of, directory *in);

/* A log takes records only once a durable manifest lists it. So an unlisted newer one that has any
 * shows that an old manifest was put back, and is SIFTKV_CORRUPT. */
siftkv_status siftkv_survey_check_is_current(const survey *of, directory *in, const view *listed);

/* Unlinks the logs and tables that `listed` does not have; all of them if it is NULL. */
void siftkv_survey_unlink_unlisted(const survey *of, const directory *in, const view *listed);

#endif
